import pytest

from ferry.errors import UsageError
from ferry_builder.lockfile import LockSection, SectionKey, changes, read_lock, render_lock, write_lock
from tests.builder.mirror import pin_of

TIME, MODEL = SectionKey("pypi", "skills.周报"), SectionKey("models", "model")
LOCK = {
    TIME: LockSection(wants=('a; python_version > "3"',), pins=(pin_of(b"a", "a"), pin_of(b"b", "b"))),
    MODEL: LockSection(wants=("hf:a/b",), pins=(pin_of(b"m"),)),
}


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_lock_reads_back_as_written(tmp_path, saved):
    (tmp_path / "lock").write_bytes(saved(render_lock(LOCK, "x86_64")).encode())
    assert read_lock(tmp_path / "lock", "x86_64") == LOCK


def test_on_another_architecture_only_the_models_stay_pinned(tmp_path):
    (tmp_path / "lock").write_text(render_lock(LOCK, "x86_64"))
    assert list(read_lock(tmp_path / "lock", "aarch64")) == [MODEL]


def test_each_architecture_keeps_its_own_sections_and_both_share_the_models(tmp_path):
    path, own = tmp_path / "lock", {TIME: LockSection(wants=("c",), pins=(pin_of(b"c", "c"),))}
    write_lock(path, LOCK, "x86_64")
    write_lock(path, own | {MODEL: LOCK[MODEL]}, "aarch64")
    assert path.read_text().startswith(render_lock(LOCK, "x86_64"))
    other_model = {MODEL: LockSection(wants=("hf:c/d",), pins=())}
    write_lock(path, other_model, "x86_64")
    assert (read_lock(path, "x86_64"), read_lock(path, "aarch64")) == (other_model, own | other_model)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "newer Ferry"),
        ("pins = [", "<<<<<<< HEAD", "not valid TOML(.|\n)*run `ferry lock`"),
        ('file = "a"', 'file = "../../a"', "relative path"),
    ],
)
def test_a_lock_that_cannot_be_used_says_what_to_do(tmp_path, old, new, message):
    (tmp_path / "lock").write_text(render_lock(LOCK, "x86_64").replace(old, new))
    with pytest.raises(UsageError, match=message):
        read_lock(tmp_path / "lock", "x86_64")


def test_changes_name_each_pin_that_moved():
    newer = pin_of(b"a2", "a").model_copy(update={"version": "2"})
    assert changes(LOCK, {TIME: LockSection(wants=(), pins=(newer, pin_of(b"c", "c")))}) == [
        "model (models): removed",
        "skills.周报 (pypi): a 1 -> 2",
        "skills.周报 (pypi): b 1 removed",
        "skills.周报 (pypi): c 1 added",
    ]
