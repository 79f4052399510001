import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from ferry_builder.cache import Cache


def test_builds_at_once_make_an_entry_once(tmp_path):
    made = []

    def get(_):
        return Cache(tmp_path).made("trees", "a", [1], lambda folder: made.append((folder / "file").write_text("x")))

    with ThreadPoolExecutor(8) as pool:
        (entry,) = set(pool.map(get, range(32)))
    assert (len(made), (entry / "file").read_text()) == (1, "x")


def test_ctrl_c_keeps_what_was_finished_and_nothing_of_the_rest(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    cache = Cache(tmp_path)
    finished = cache.made("trees", "a", [1], lambda folder: None)
    with pytest.raises(KeyboardInterrupt):
        cache.made("trees", "a", [2], interrupted)
    assert list((tmp_path / "trees").iterdir()) == [finished]
    assert cache.made("trees", "a", [1], interrupted) == finished


def test_a_changed_file_is_hashed_again(tmp_path):
    cache, file = Cache(tmp_path / "cache"), tmp_path / "model.gguf"
    file.write_text("one")
    first = cache.hash_of(file)
    file.write_text("other")
    assert cache.hash_of(file) != first


def test_sweeping_removes_only_the_folders_of_dead_builds(tmp_path):
    cache = Cache(tmp_path)
    with cache.scratch() as live:
        dead = live.with_name("dead")
        dead.mkdir()
        for folder in (live, dead):
            os.utime(folder, (0, 0))
        cache.sweep()
        assert (live.exists(), dead.exists()) == (True, False)
