"""Small office tasks with checkable outcomes. Each round has other values, so that no answer comes from a cache."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

ZONES = ("Asia/Tokyo", "Europe/London", "America/Chicago", "Asia/Singapore", "Europe/Berlin", "Asia/Dubai")
NAMES = ("Wang Fang", "Maria Lopez", "Ivan Petrov")
WORDS = ("harbour", "lantern", "meadow")


@dataclass(frozen=True)
class Task:
    text: str
    right: Callable[[str, Path], bool]  # Given the answer and the workspace.


def saying(text: str, *expected: object) -> Task:
    def right(answer: str, _: Path) -> bool:
        plain = re.sub(r"(?<=\d),(?=\d{3})", "", answer).lower()
        # A call that was written out, not made, is no answer.
        return "<tool_" not in plain and all(str(each).lower() in plain for each in expected)

    return Task(text, right)


def telling_time(text: str, zone: str) -> Task:
    def right(answer: str, _: Path) -> bool:
        moments = (datetime.now(ZoneInfo(zone)) - timedelta(minutes=ago) for ago in range(4))
        # With AM or PM after it, that must be right too.
        forms = (r"%H:%M(:\d\d)?+(?! ?[AP]M)", r"%-I:%M(:\d\d)? ?%p")
        return any(re.search(f"{moment:{form}}", answer) for moment in moments for form in forms)

    return Task(text, right)


def leaving(text: str, path: str, content: str | None = None) -> Task:
    def right(_: str, workspace: Path) -> bool:
        made = workspace / path
        return made.is_dir() if content is None else made.is_file() and content in made.read_text()

    return Task(text, right)


def files(turn: int) -> dict[str, str]:
    return {
        f"door{turn}.txt": f"The door code is {4821 + turn * 111}.\n",
        f"minutes{turn}.txt": f"Budget meeting.\nChair: {NAMES[turn]}.\nNext meeting: in room {12 + turn}B.\n",
        f"policy{turn}.md": f"# Travel\nHotels may cost up to {450 + turn * 10} yuan a night.\n# Leave\nAsk HR.\n",
        f"stock{turn}.csv": f"item,count\nbolts,{731 + turn}\nnuts,88\nwashers,402\n",
        f"inbox{turn}/{WORDS[turn]}.txt": "x\n",
    }


def tasks(turn: int) -> list[Task]:
    a, b, word = 137 + 10 * turn, 49 + turn, WORDS[turn]
    here, there = ZONES[2 * turn : 2 * turn + 2]
    monday = date(2026, 3, 2) + timedelta(weeks=turn)
    return [
        telling_time(f"What time is it in {here.partition('/')[2]}?", here),
        saying(f"What is {a} * {b}?", a * b),
        saying(f"Read /workspace/door{turn}.txt and tell me the door code.", 4821 + turn * 111),
        saying(f"What is the capital of {('France', 'Italy', 'Spain')[turn]}?", ("Paris", "Rome", "Madrid")[turn]),
        saying(f"How many working days are there from {monday} to {monday + timedelta(days=18)}?", 15),
        leaving(f"Write the word {word} to the file /workspace/out{turn}.txt.", f"out{turn}.txt", word),
        saying(f"Search /workspace/policy{turn}.md: how much may a hotel cost?", 450 + turn * 10),
        saying(f"Calculate ({a} + {b}) * 12.", (a + b) * 12),
        telling_time(f"Give me the current time in the {there} timezone.", there),
        saying(f"List the files in the directory /workspace/inbox{turn}.", word),
        saying(f"Write one sentence with the word {word} in it.", word),
        saying(f"Convert {9 + turn:02}:30 from Asia/Shanghai to Asia/Tokyo.", f"{10 + turn}:30"),
        saying(f"Who chaired the meeting? See the file /workspace/minutes{turn}.txt.", NAMES[turn]),
        saying(f"Divide {a * b * 7} by {b}.", a * 7),
        leaving(f"Create the directory /workspace/{word}s.", f"{word}s"),
        saying(f"What is the opposite of {('hot', 'early', 'heavy')[turn]}?", ("cold", "late", "light")[turn]),
        saying(f"How many bolts does /workspace/stock{turn}.csv list?", 731 + turn),
        saying(f"Count the working days between {monday} and {monday + timedelta(days=29)}.", 22),
        saying(f"An order has {b} boxes at {a + 1} yuan each. Calculate the total.", b * (a + 1)),
        saying(f"Open /workspace/minutes{turn}.txt. In which room is the next meeting?", f"{12 + turn}B"),
    ]
