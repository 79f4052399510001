import io
import tarfile

import pytest

from ferry.errors import UsageError
from ferry_builder import trees
from tests.builder.mirror import tarball


def test_an_archive_writes_nothing_outside_its_tree(tmp_path):
    outside, tree = tmp_path / "outside", tmp_path / "tree"
    outside.mkdir()
    links = [("absolute", str(outside)), ("relative", "../outside")]
    content = tarball({"absolute/a": "", "relative/b": "", "../outside/c": "", f"{outside}/d": ""}, links)
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        trees.extract(archive, tree, str)
    assert not list(outside.iterdir())
    assert sorted(path.name for path in tree.rglob("?")) == ["a", "b", "c", "d"]


def test_a_projects_litter_and_secrets_stay_behind(tmp_path):
    for path in ("main.py", ".config", ".env", ".git/HEAD", "__pycache__/main.pyc", "env/pyvenv.cfg", "lib/a.py"):
        trees.write(tmp_path, path, "")
    (tmp_path / "linked").symlink_to("lib")
    assert list(trees.project_files(tmp_path)) == [".config", "lib/a.py", "linked/a.py", "main.py"]


@pytest.mark.parametrize(
    ("target", "message"), [(".", "links to a folder that holds it"), ("gone", "links to nothing")]
)
def test_a_link_that_cannot_be_followed_is_named(tmp_path, target, message):
    (tmp_path / "link").symlink_to(target)
    with pytest.raises(UsageError, match=message):
        trees.project_files(tmp_path)


def test_what_runs_is_decided_by_content_and_not_by_the_builders_modes(tmp_path):
    for name, text, mode in (("run", "#!/bin/sh\n", 0o600), ("notes", "text", 0o777)):
        trees.write(tmp_path, f"from/{name}", text)
        (tmp_path / "from" / name).chmod(mode)
    trees.copy(trees.project_files(tmp_path / "from"), tmp_path / "to")
    assert {path.name: path.stat().st_mode & 0o777 for path in (tmp_path / "to").iterdir()} == {
        "run": 0o755,
        "notes": 0o644,
    }
