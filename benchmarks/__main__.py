"""Install a .run file in a scratch folder, run the benchmarks on it, and print their table."""

import argparse
import asyncio
import importlib
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.office import staged
from benchmarks.stage import ROOT, Stage

NAMES = (
    *("engine_speed", "side_by_side", "unseen_requests", "overhead", "python_start", "first_token", "long_tasks"),
    *("index", "updates", "growth", "load", "company", "neighbours"),
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"office, or by default all of {', '.join(NAMES)}")
    parser.add_argument("--file", type=Path, help="default: the starter bundle in images/")
    staged.add_options(parser)
    given, for_eval = parser.parse_known_args()
    if office := "office" in given.names:
        if len(given.names) > 1 or not (given.url and given.model):
            parser.error("office runs alone, and needs --url and --model")
    elif for_eval:
        parser.error(f"unrecognized arguments: {' '.join(for_eval)}")
    elif unknown := set(given.names) - set(NAMES):
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    file = given.file or next((ROOT / "images").glob("starter-*.run"), None)
    if file is None:
        parser.error("images/ has no starter bundle. Run scripts/build first.")

    figures: list[Figure] = []
    with tempfile.TemporaryDirectory(prefix="ferry-bench-", dir=os.environ.get("TMPDIR", "/var/tmp")) as folder:
        stage = Stage(file.absolute(), Path(folder))
        stage.install()
        if office:
            sys.exit(asyncio.run(staged.score(stage, given, for_eval)))
        try:
            for name in given.names or NAMES:
                print(f"Measuring {name}", file=sys.stderr)
                for figure in asyncio.run(importlib.import_module(f"benchmarks.{name}").measure(stage)):
                    print(f"  {figure.measure}: {figure.value} ({figure.detail})", file=sys.stderr)
                    figures.append(figure)
        except Exception:
            for log in stage.folder.glob("*.log"):
                print(f"The end of {log.name}:\n{log.read_text()[-3000:]}", file=sys.stderr)
            raise
        finally:
            print("| Measure | Result | Target | Met | Detail |\n|---|---|---|---|---|")
            for each in figures:
                print(
                    f"| {each.measure} | {each.value} | {each.target} | {'yes' if each.met else 'no'} | {each.detail} |"
                )


main()
