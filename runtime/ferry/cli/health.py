"""`ferry status` and `ferry doctor`."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from ferry.cli.client import Client
from ferry.cli.output import AsJson, harmless, local_time, note, print_json, shorten
from ferry.errors import FerryError
from ferry.i18n import t

Json = dict[str, Any]


def register(app: typer.Typer) -> None:
    app.command()(status)
    app.command()(doctor)


def status(as_json: AsJson = False) -> None:
    """Show the release, the models, the servers and the sandbox."""
    facts = Client().get("/api/status", contact=True)
    if as_json:
        print_json(facts)
        return
    print(harmless(f"{facts['bundle']} {facts['version']} is {'ready' if facts['ready'] else 'not ready'}"))
    rows = [("fault", fault) for fault in facts["faults"]]
    rows += [("console", facts["console"]), *(_details(facts) if "gateway" in facts else ())]
    width = max(len(name) for name, _ in rows)
    for name, text in rows:
        print(harmless(f"  {name:<{width}}  {text}"))


def _details(facts: Json) -> Iterator[tuple[str, str]]:
    gateway = facts["gateway"]
    yield "running", f"for {timedelta(seconds=facts['uptime'])}, with {_count(facts['tasks'], 'task')} at work"
    for upstream in gateway["upstreams"]:
        named = f", named {upstream['name']}" if upstream.get("name") else ""
        yield "upstream", _model(upstream, f"{upstream['model']} at {upstream['url']}{named}")
    if gateway["model"]:
        yield "model", _model(gateway["model"], gateway["model"]["model"])
        if gpus := gateway["model"]["gpus"]:
            yield "GPU", f"{gateway['model']['gpu_layers']} layers on {', '.join(gpu['name'] for gpu in gpus)}"
        elif why := gateway["model"]["why_cpu"]:
            yield "GPU", f"not used. {shorten(why, 600)}"
    elif not gateway["upstreams"]:
        yield "model", "none: add [[upstreams]], or [model] path, to site.toml"
    if embedding := gateway["embedding"]:
        yield "embedding", _with_error(f"{embedding['model']}: {embedding['state']}", embedding["error"])
    if gateway["cpu_variant"]:
        yield "CPU variant", gateway["cpu_variant"]
    yield "sandbox", facts["sandbox"]["detail"]
    for server in facts["servers"]:
        text = f"{server['state']}, {_count(server['tools'], 'tool')}"
        if server["changed"]:
            text += (
                f"; {', '.join(server['changed'])} changed, and will ask until `ferry tools accept {server['name']}`"
            )
        yield f"server {server['name']}", _with_error(text + _when(server), server["last_error"])
    yield from (("warning", warning) for warning in facts["warnings"])


def _model(model: Json, name: str) -> str:
    text = f"{name}: {model['state']}, context {model['context']:,}, {model['tool_calls']} tool calls"
    busy = f", {model['running']} running and {model['waiting']} waiting" if model["running"] else ""
    return _with_error(text + busy + _when(model), model["error"])


def _when(part: Json) -> str:
    return f", last contact {local_time(part['last_contact'])}" if part.get("last_contact") else ""


def _with_error(text: str, error: str | None) -> str:
    return f"{text}. Last error: {shorten(error, 300)}" if error else text


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def doctor(
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", dir_okay=False, help="Also write a file for help, with no secrets or conversations."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run the checks, in a temporary service if none is running. Exits with 1 if one fails."""
    from ferry.release.host.lifecycle import any_service
    from ferry.release.wording import check_lines
    from ferry.settings.checks import CheckResult

    client = Client()
    if not as_json:
        note(t("Running the checks…"))
    try:
        with any_service(client.layout):
            results = client.post("/api/checks")
            facts = client.get("/api/status")
    except (FerryError, OSError) as error:
        _write_report(client, report, None, str(error))
        raise
    text = check_lines([CheckResult(**result) for result in results])
    if as_json:
        print_json(results)
    else:
        print(harmless(text))
    _write_report(client, report, facts, text)
    if any(result["status"] == "failed" for result in results):
        raise typer.Exit(1)


def _write_report(client: Client, file: Path | None, facts: Json | None, checks: str) -> None:
    if file:
        from ferry.service.diagnosis import diagnosis

        file.write_text(harmless(diagnosis(client.layout, facts, checks)), encoding="utf-8")
        note(t("Wrote {file}. It names this site's hosts and folders: read it before it leaves.", file=file))
