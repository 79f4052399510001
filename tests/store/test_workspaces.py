import os

import pytest

from ferry.errors import LimitError, NotFoundError, UsageError
from ferry.settings.service import Service
from ferry.store.workspaces import MB, Workspaces


@pytest.fixture
def workspaces(tmp_path):
    return Workspaces(tmp_path / "workspaces", Service(max_upload_mb=1, max_workspace_mb=2))


@pytest.fixture
def workspace(workspaces):
    return workspaces.of("ann")


async def chunks(*pieces):
    for piece in pieces:
        yield piece


def test_a_link_left_by_a_sandbox_is_never_followed(workspace, tmp_path):
    (tmp_path / "secret").write_text("kept")
    (workspace.folder / "file").symlink_to(tmp_path / "secret")
    (workspace.folder / "folder").symlink_to(tmp_path)
    os.mkfifo(workspace.folder / "pipe")
    assert workspace.files() == []
    for path in ("file", "folder/secret", "pipe"):
        with pytest.raises(NotFoundError):
            workspace.open(path)
    with pytest.raises(UsageError):
        workspace.save("folder/secret", b"changed")
    workspace.save("file", b"changed")
    assert (tmp_path / "secret").read_text() == "kept"


@pytest.mark.parametrize("path", ["../x", "/etc/x", "a//b", "", ".", "a\0b", "a\nb", "x" * 300])
def test_a_path_that_is_not_inside_is_refused(workspace, path):
    with pytest.raises(UsageError):
        workspace.save(path, b"")


async def test_an_upload_past_a_limit_leaves_the_old_file(workspace):
    await workspace.upload("报表/五月.csv", chunks(b"old"))
    with pytest.raises(LimitError, match="max_upload_mb"):
        await workspace.upload("报表/五月.csv", chunks(b"x" * MB, b"x"))
    workspace.save("big", b"x" * (2 * MB - 10))
    with pytest.raises(LimitError, match="max_workspace_mb"):
        await workspace.upload("more", chunks(), size=100)
    assert [path.name for path in (workspace.folder / "报表").iterdir()] == ["五月.csv"]
    assert (workspace.folder / "报表/五月.csv").read_bytes() == b"old"


def test_every_name_has_a_folder_of_its_own(workspaces, tmp_path):
    folders = {workspaces.of(name).folder for name in ("a/b", "a%2Fb", "..", ".", "张三", "a@corp.example")}
    assert {folder.resolve().parent for folder in folders} == {tmp_path / "workspaces"}
    assert len(folders) == 6
