import os

import pytest

from ferry.gateway import starts
from ferry.gateway.chat import ChatRequest, Message
from ferry.gateway.starts import Starts, start_of

RULES = "<system>" + "Be brief. " * 30


@pytest.mark.parametrize(
    ("message", "start"),
    [
        (Message("user", "My salary is 9"), f"{RULES}<user>"),
        (Message("user", "A skill.\n\nMy salary is 9", shared="A skill.\n\n"), f"{RULES}<user>A skill.\n\n"),
        (Message("user", "Be brief."), ""),
    ],
)
def test_a_start_ends_before_the_users_words(message, start):
    assert start_of(f"{RULES}<user>{message.content}<assistant>", ChatRequest((message,))) == start


def test_words_that_the_template_changed_leave_no_start():
    assert start_of(f"{RULES}<user>MY SALARY", ChatRequest((Message("user", "My salary"),))) == ""


def add(kept, folder, text):
    (folder / "saved").write_bytes(bytes(100))
    kept.add(text, folder / "saved")


def test_starts_outlive_a_restart_but_not_another_engine(tmp_path):
    add(Starts(tmp_path, "one"), tmp_path, "规则\r\nand tools")
    assert Starts(tmp_path, "one").texts == {"规则\r\nand tools"}
    assert (Starts(tmp_path, "another").texts, list(tmp_path.iterdir())) == (set(), [])


def test_the_start_that_was_used_longest_ago_makes_room(tmp_path, monkeypatch):
    monkeypatch.setattr(starts, "_MOST_BYTES", 250)
    kept = Starts(tmp_path, "one")
    for text in "ab":
        add(kept, tmp_path, text)
    os.utime(kept.file("b"), (1, 1))
    add(kept, tmp_path, "c")
    assert kept.texts == {"a", "c"}
    assert not kept.file("b").exists()
