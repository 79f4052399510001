"""How well messages find their skill, what skills cost in the prompt, and how both grow with their number.

    python -m benchmarks.routing --prefix DIR [--published DIR]

DIR holds an installed starter bundle, whose engine and models are borrowed. Nothing in it is changed.
"""

import argparse
import asyncio
import itertools
import json
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import fmean, median
from typing import Any

from ferry.agent.budget import Budget
from ferry.agent.choosing import Choice
from ferry.agent.prompt import render
from ferry.cli.output import table
from ferry.matching import Candidate, Matcher
from ferry.service.wiring import Service, open_service
from ferry.settings.layout import Layout
from ferry.store.events import Compacted, UserSaid
from ferry.tools.skills.cases import cases_of
from ferry.tools.skills.finding import find_skills
from ferry.tools.skills.skill import Skill
from ferry.tools.skills.source import Skills
from ferry.tools.tool import Caller

CASES = Path(__file__).with_name("routing_set")
USER = Caller("benchmark")
Row = dict[str, Any]


@asynccontextmanager
async def borrowed(installed: Layout) -> AsyncIterator[Service]:
    with tempfile.TemporaryDirectory() as scratch:
        layout = Layout(installed.system, installed.content, Path(scratch, "etc"), Path(scratch, "var"))
        for folder in (layout.site_skills, layout.var):
            folder.mkdir(parents=True)
        async with open_service(layout) as service:
            await service.gateway.loaded()
            yield service


def halves(messages: list[Row]) -> dict[str, list[Row]]:
    """Every other skill's messages, and every other message that needs none, were used to set the thresholds."""
    skills = list(dict.fromkeys(message["skill"] for message in messages if message["skill"]))
    tuned = [m for m in messages if m["skill"] in skills[::2]] + [m for m in messages if not m["skill"]][::2]
    return {"tuning half": tuned, "other half": [m for m in messages if m not in tuned], "all": messages}


def rows_of(name: str) -> list[Row]:
    return [json.loads(line) for line in (CASES / name).read_text(encoding="utf-8").splitlines()]


def invented(service: Service) -> list[Skill]:
    """The set's skills have no instructions, so they borrow the starter's."""
    pairs = zip(rows_of("catalog.jsonl"), itertools.cycle(service.skills.visible(USER)), strict=False)
    return [Skill(each["name"], each["description"], starter.body, CASES) for each, starter in pairs]


async def routing(service: Service) -> None:
    messages = rows_of("messages.jsonl")
    entries = [Skill(each["name"], each["description"], "", CASES).candidate for each in rows_of("catalog.jsonl")]
    rows = []
    for method, matcher in (("meaning and words", service.matcher), ("words alone", Matcher(None, None))):
        ranked = {message["text"]: await matcher.rank(message["text"], entries) for message in messages}
        for half, chosen in halves(messages).items():
            places = [[m.key for m in ranked[each["text"]]].index(each["skill"]) for each in chosen if each["skill"]]
            fired = [ranked[each["text"]][0].key == each["skill"] for each in chosen if ranked[each["text"]][0].clear]
            first, listed = (share([place < limit for place in places]) for limit in (1, 8))
            rows.append([method, half, first, listed, f"{len(fired)}/{len(chosen)}", share(fired)])
    table(["METHOD", "MESSAGES", "FIRST", "IN THE FIRST 8", "ACTIVATES", "RIGHTLY"], rows)


def share(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)}/{len(outcomes)} ({fmean(outcomes or [0]):.0%})"


def fill(folder: Path, published: Sequence[Skill], count: int) -> None:
    """The skills, over and over under new names."""
    for number, skill in zip(range(count), itertools.cycle(published), strict=False):
        head = f"name: {skill.name}-{number}\ndescription: {json.dumps(skill.description, ensure_ascii=False)}"
        file = folder / f"{skill.name}-{number}/SKILL.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"---\n{head}\n---\n{skill.body}", encoding="utf-8")


async def first_prompt(service: Service, text: str) -> int:
    """The tokens of a task's first prompt, tools and instructions included."""
    journal = service.tasks.journal(service.conversations.create(USER))
    journal.append(UserSaid(text=text))
    budget = Budget.of(service.gateway.routes()[0])
    choice = Choice(service.agent.chooser, USER, budget, journal)
    await choice.begin()
    prompt = render(journal.events, Compacted(), budget.profile, choice.system_prompt(), lambda _: ())
    return (await budget.estimate(choice.request(prompt.messages, prompt.tools))).total()


async def prompt_sizes(service: Service, published: Sequence[Skill]) -> None:
    starters = service.skills.visible(USER)
    messages = [case.wanted.message for skill in starters for case in cases_of(skill)]
    count, rows = Budget.of(service.gateway.routes()[0]).count, []
    for total in (12, 500):
        fill(service.layout.site_skills, published, total - len(starters))
        skills = service.skills.visible(USER)
        sizes = [await first_prompt(service, message) for message in messages]
        descriptions = sum([await count(f"- {skill.name}: {skill.description}") for skill in skills])
        bodies = sum([await count(skill.body) for skill in skills])
        rows.append([len(skills), f"{fmean(sizes):,.0f}", f"{max(sizes):,}", f"{descriptions:,}", f"{bodies:,}"])
    table(["SKILLS", "MEAN PROMPT", "LARGEST", "ALL DESCRIPTIONS", "ALL INSTRUCTIONS"], rows)


async def growth(service: Service, published: Sequence[Skill]) -> None:
    """Processor time of this process: the embedding of a message costs the same with any number of skills."""
    times: dict[str, list[float]] = {"Loading": [], "Looking for changes": [], "Indexing": [], "Ranking a message": []}
    for total in (60, 600):
        with tempfile.TemporaryDirectory() as scratch:
            layout = Layout(service.layout.system, Path(scratch), Path(scratch, "etc"), Path(scratch, "var"))
            layout.bundle_file.write_text("{}", encoding="utf-8")
            fill(layout.site_skills, published, total)
            rounds = [await _steps(service, layout, number) for number in range(5)]
            for step, seconds in zip(times.values(), zip(*rounds, strict=True), strict=True):
                step.append(median(seconds))
    rows = [
        [step, f"{few * 1000:.1f}", f"{many * 1000:.1f}", f"{many / few:.1f}x"] for step, (few, many) in times.items()
    ]
    table(["STEP", "MS WITH 60", "MS WITH 600", "RATIO"], rows)


async def _steps(service: Service, layout: Layout, number: int) -> list[float]:
    marks = [time.process_time()]
    skills = Skills(layout, service.settings, service.sandboxes)
    await skills.start()
    marks.append(time.process_time())
    (layout.site_skills / f".changed-{number}").touch()
    found = skills.visible(USER)
    marks.append(time.process_time())
    # A phrase of its own makes each round's catalogue a new one.
    entries = [Candidate(skill.name, (*skill.candidate.texts, f"round {number}")) for skill in found]
    for text in ("hello", "Find a free hour in my calendar"):
        await service.matcher.rank(text, entries)
        marks.append(time.process_time())
    return [after - before for before, after in itertools.pairwise(marks)]


async def measure(installed: Layout, folders: Sequence[Path]) -> None:
    async with borrowed(installed) as service:
        if not (service.gateway.can_embed and service.gateway.has_local_model):
            raise SystemExit(f"{installed.content} lacks the chat or the embedding model. Install the whole starter.")
        published = find_skills(folders, service.layout.cache / "published").skills if folders else invented(service)
        if not published:
            raise SystemExit("No skill under --published loads. Name folders that hold SKILL.md files.")
        await routing(service)
        print()
        await prompt_sizes(service, published)
        print()
        await growth(service, published)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prefix", type=Path, help="an install's prefix; default: the system install")
    about = "folders of skills with which to make up the numbers; default: the routing set's"
    parser.add_argument("--published", type=Path, nargs="+", default=[], metavar="DIR", help=about)
    options = parser.parse_args()
    asyncio.run(measure(Layout.under(options.prefix and options.prefix.resolve()), options.published))


if __name__ == "__main__":
    main()
