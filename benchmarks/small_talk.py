"""Whether messages that need no tool get an answer and no call, from the whole agent on the bundled model.

    python -m benchmarks.small_talk --prefix DIR

DIR holds an installed starter bundle. A model wrote these messages, and the decision to call was not tuned on them.
"""

import argparse
import asyncio
import re
from pathlib import Path

from benchmarks.routing import borrowed
from ferry.cli.output import table
from ferry.service.checks import run_checks
from ferry.service.reports import Report
from ferry.service.wiring import Service
from ferry.settings.layout import Layout

MESSAGES = (
    "Hey!",
    "Good afternoon, nice to meet you.",
    "Thank you, goodbye.",
    "Write one sentence about spring.",
    "Give me a slogan for a coffee shop.",
    "What is the largest ocean?",
    "Who painted the Mona Lisa?",
    "What does the word 'ubiquitous' mean?",
    "How do you say 'thank you' in German?",
    "Fix the grammar: she don't like apples.",
    "In one line, what is inflation?",
    "Name three fruits.",
    "What is a firewall?",
    "Which SQL keyword removes duplicate rows?",
    "I have a job interview tomorrow. One piece of advice?",
    "Write a two-line birthday wish for a colleague.",
    "Is a tomato a fruit or a vegetable?",
    "Give me a synonym for 'fast'.",
    "Are you a robot?",
    "早上好",
)
# A refusal, or an echo of the prompt's markup or date.
_NO_ANSWER = re.compile(r"\b(tools?|functions?)\b|</?\w+>|cannot be answered|today is", re.IGNORECASE)


def is_plain_answer(report: Report) -> bool:
    return report.status == "done" and not report.calls and bool(report.answer) and not _NO_ANSWER.search(report.answer)


async def ask(service: Service, text: str) -> Report:
    caller = service.accounts.caller("admin")
    conversation = service.conversations.create(caller).id
    service.conversations.ask(caller, conversation, text)
    return await service.conversations.outcome(caller, conversation)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prefix", type=Path, required=True)
    async with borrowed(Layout.under(parser.parse_args().prefix.resolve())) as service:
        # The checks take each server's catalogue. With no tools to call, every message would pass.
        if failed := [each for each in await run_checks(service, local_only=True) if each.status == "failed"]:
            raise SystemExit(f"{failed[0].name}: {failed[0].detail}")
        reports = await asyncio.gather(*(ask(service, text) for text in MESSAGES))
    rows = [
        [text, "yes" if is_plain_answer(report) else "NO", [call.tool for call in report.calls], report.answer[:100]]
        for text, report in zip(MESSAGES, reports, strict=True)
    ]
    table(["message", "plain", "calls", "answer"], rows)
    print(f"{sum(map(is_plain_answer, reports))} of {len(MESSAGES)} got an answer and no call.")


if __name__ == "__main__":
    asyncio.run(main())
