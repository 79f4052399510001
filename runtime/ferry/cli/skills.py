"""`ferry skills`."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ferry.cli.client import Client
from ferry.cli.output import AsJson, AsUser, harmless, note, print_json, shorten, table
from ferry.errors import FerryError
from ferry.i18n import t
from ferry.settings.layout import Layout

if TYPE_CHECKING:
    from ferry.tools.skills.skill import Problem, Skill

SkillPath = Annotated[Path, typer.Argument(exists=True, help="A skill's folder, a folder of skills, or a ZIP.")]

SkillName = Annotated[str, typer.Argument(metavar="NAME")]

skills = typer.Typer(invoke_without_command=True, rich_markup_mode=None)


def register(app: typer.Typer) -> None:
    app.add_typer(skills, name="skills")


@skills.callback()
def list_skills(
    context: typer.Context,
    match: Annotated[str | None, typer.Option(metavar="TEXT", help="Rank them against this message.")] = None,
    user: AsUser = None,
    as_json: AsJson = False,
) -> None:
    """List the skills, or check, add or remove one."""
    if context.invoked_subcommand:
        return
    client = Client(user)
    # Only the start and the end of a message are matched, and a request line is short.
    text = match if match is None or len(match) <= 800 else f"{match[:400]}\n{match[-400:]}"
    listed = client.get("/api/skills", match=text)
    if as_json:
        print_json(listed)
    elif match is None:
        table(["NAME", "DESCRIPTION"], ([skill["name"], shorten(skill["description"], 80)] for skill in listed))
        for skill in listed:
            for warning in skill["warnings"]:
                note(f"warning: {warning}")
    else:
        rows = [
            [
                skill["name"],
                f"{skill['score']:.2f}",
                "yes" if skill["active"] else "no",
                shorten(skill["description"], 60),
            ]
            for skill in listed
        ]
        table(["NAME", "SCORE", "ACTIVE", "DESCRIPTION"], rows)
    if match is None:
        for problem in client.get("/api/skills/refused"):
            note(f"refused: {problem}")


@skills.command()
def check(path: SkillPath, as_json: AsJson = False) -> None:
    """Explain each problem in a skill, and name what the image lacks. Exits with 1 if the skill cannot work."""
    from ferry.tools.skills.checking import check_skills

    layout = Layout.of_host()
    with tempfile.TemporaryDirectory() as name:
        found = check_skills(path, Path(name), layout)
    reports = [_report(skill, list(skill.problems), Path(name)) for skill in found.skills]
    reports += [_report(None, [problem], Path(name)) for problem in found.refused]
    if as_json:
        print_json(reports)
    else:
        lacking = {skill.name for skill in found.skills if any(problem.lacking for problem in skill.problems)}
        for report in reports:
            _print_report(report, report["name"] in lacking)
    if found.skills and not layout.bundle_file.exists():
        note("Ferry is not installed here, so what the image holds was not checked.")
    if any(report["errors"] for report in reports):
        raise typer.Exit(1)


@skills.command()
def add(
    path: SkillPath,
    replace: Annotated[bool, typer.Option("--replace", help="Replace the site's skill of the same name.")] = False,
    as_json: AsJson = False,
) -> None:
    """Copy a skill into the site's skills folder. It works at once, with no restart."""
    from ferry.release.host.installation import Installation
    from ferry.tools.skills.adding import add_skills

    added = add_skills(path, Installation.of_host().layout, replace)
    _record("skill.add", [skill.name for skill in added])
    if as_json:
        print_json([{"name": each.name, "description": each.description, "warnings": each.warnings} for each in added])
        return
    for skill in added:
        print(harmless(f"Added {skill.name} in {skill.folder}"))
        for warning in skill.warnings:
            note(f"warning: {warning}")


@skills.command()
def remove(name: SkillName) -> None:
    """Take a skill that the site added out of service. `restore` puts it back."""
    from ferry.release.host.installation import Installation
    from ferry.tools.skills.removing import remove_skill

    remove_skill(name, Installation.of_host().layout)
    _record("skill.remove", [name])
    print(harmless(t("Removed {name}. `ferry skills restore {name}` puts it back.", name=name)))


@skills.command()
def restore(name: SkillName) -> None:
    """Put back the version of a skill that was last removed or replaced."""
    from ferry.release.host.installation import Installation
    from ferry.tools.skills.removing import restore_skill

    restore_skill(name, Installation.of_host().layout)
    _record("skill.restore", [name])
    print(harmless(t("Restored {name}.", name=name)))


def _record(action: str, names: list[str]) -> None:
    """These commands work with no service too, and then nothing can write to the audit log."""
    with suppress(FerryError):
        Client().post("/api/audit/release", {"action": action, "detail": {"skills": ", ".join(names)}})


def _report(skill: "Skill | None", problems: "list[Problem]", unpacked: Path) -> dict[str, Any]:
    return {
        "name": skill.name if skill else None,
        "description": skill.description if skill else None,
        "errors": [str(problem.shown_in(unpacked)) for problem in problems if problem.fatal],
        "warnings": [str(problem.shown_in(unpacked)) for problem in problems if not problem.fatal],
    }


def _print_report(report: dict[str, Any], lacking: bool) -> None:
    if report["name"]:
        doubt = "loads, but may not work" if lacking else "ok"
        print(harmless(f"{report['name']}: {'loads, but its scripts cannot run' if report['errors'] else doubt}"))
    for kind in ("error", "warning"):
        for problem in report[f"{kind}s"]:
            print(harmless(f"{'  ' if report['name'] else ''}{kind}: " + problem))
