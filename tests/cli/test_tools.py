import os
import subprocess
import sys

import pytest

from tests.cli.terminal import at_terminal
from tests.talking import ran


def test_tools_gives_each_permission_and_its_setting(live):
    tools = {tool["name"]: tool for tool in live.ferry_json("tools")}
    assert [tools[name]["permission"] for name in ("echo", "guarded", "risky", "forbidden")] == [
        "allow",
        "guard",
        "ask",
        "deny",
    ]
    assert tools["echo"]["parameters"]["required"] == ["text"]
    row = next(line for line in live.ferry("tools").stdout.splitlines() if line.startswith("guarded"))
    assert row.split()[1:4] == ["guard", "funcs.guard", '"guarded"']


def test_call_prints_the_result_alone(live):
    done = live.ferry("call", "echo", "-", input='\ufeff{"text": "你好", "times": 2}')
    assert (done.returncode, done.stdout, done.stderr) == (0, "你好你好\n", "")


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        (["ecko", "{}"], 2, "echo"),
        (["echo", "{text: 1}"], 2, "not JSON"),
        (["echo", "[]"], 2, "not a JSON object"),
        (["echo", '{"text": "a", "times": NaN}'], 2, "NaN"),
        (["echo", '{"times": 2}'], 1, "text"),
        (["forbidden"], 1, "denied"),
        (["echo", "{}", "--user", "nobody"], 2, "ferry user add"),
    ],
)
def test_a_call_that_cannot_run_says_why(live, arguments, status, reason):
    done = live.ferry("call", *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert reason in done.stderr and "Traceback" not in done.stderr


def test_a_call_waits_for_approval_like_the_models(live):
    name = live.person().name
    assert "approval" not in live.ferry_json("call", "echo", '{"text": "a"}')
    call = live.ferry_json("call", "risky", "--user", name, status=3)
    assert (call["status"], call["result"]) == ("waiting", "")
    assert live.ferry("approve", call["approval"]).stdout == "risky ran\n"

    with at_terminal(live.site.command("call", "risky", "--user", name)) as terminal:
        terminal.expect("Run it?")
        terminal.type("y")
        terminal.expect("risky ran")
        assert terminal.process.wait() == 0
    assert ran(live.site, name) == ["risky", "risky"]


def test_call_loads_none_of_the_services_libraries(live):
    done = subprocess.run(
        live.site.command("call", "echo", '{"text": "a"}'),
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
    )
    loaded = {line.split("|")[-1].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.stdout == "a\n" and "typer" in loaded
    # Not pydantic: Typer itself converts arguments with it.
    assert loaded & {"dotenv", "fastapi", "sqlalchemy", "httpx", "rich", "asyncio", "cryptography", "yaml"} == set()


@pytest.mark.parametrize("command", [["status"], ["tools"], ["ask", "hi"], ["chat"], ["user", "list"], ["audit"]])
def test_without_a_service_a_command_says_how_to_start_one(tmp_path, command):
    environment = os.environ | {"FERRY_PREFIX": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-m", "ferry.cli", *command], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert f"{tmp_path}/bin/ferry serve" in done.stderr
