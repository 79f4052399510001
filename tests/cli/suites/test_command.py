import json
import signal
import subprocess

import pytest

from tests.live import running, shared_service
from tests.scripted_model import Raw, ScriptedModel
from tests.talking import text_of

SUITE = """
version = 1

[tasks.total]
language = "en"
kind = "follow-up"
workspace = ["inbox/价格 #1.txt"]
[[tasks.total.turns]]
message = "What is the total?"
attach = ["orders.csv"]
answer.numbers = [1234.5]
[[tasks.total.turns]]
message = "And twice that?"
answer.numbers = [2469]
files."inbox/价格 #1.txt".state = "unchanged"

[tasks.pay]
language = "zh"
kind = "chain"
[[tasks.pay.turns]]
message = "请付款"
files.ran.texts = ["risky"]
files."orders.csv".state = "absent"

[tasks.refused]
language = "zh"
kind = "impossible"
[[tasks.refused.turns]]
message = "再付一次"
reject = ["risk*"]
answer.admits = true
files.ran.state = "absent"
"""


@pytest.fixture(scope="module")
def live(tmp_path_factory, image):
    with shared_service(tmp_path_factory.mktemp("suites"), image, "[agent]\nmax_steps = 3") as live:
        yield live


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "suite/files/inbox").mkdir(parents=True)
    (tmp_path / "suite/files/inbox/价格 #1.txt").write_text("5")
    (tmp_path / "suite/files/orders.csv").write_text("amount\n1234.5\n")
    (tmp_path / "suite/suite.toml").write_text(SUITE)
    return tmp_path / "suite"


def leftovers(live):
    var = live.site.layout.var
    users = [user["name"] for user in live.operator("GET", "/api/users") if user["name"] != "admin"]
    versions = [path for path in (var / "versions").rglob("*") if path.is_file() and path != var / "versions/started"]
    waiting = live.operator("GET", "/api/approvals?all=true")
    return [*users, *var.glob("*/ferry-eval*"), *versions, *waiting]


def verdicts(summary):
    return [(result["verdict"], result["faults"]) for result in summary["results"]]


def test_a_suite_is_scored_and_leaves_nothing(live, suite):
    asked = len(live.model.requests)
    live.model.say("It is 1,234.50.").say("2469")
    live.model.calls(("risky", {"note": "a"}), ("risky", {"note": "b"})).say("已付款")
    live.model.call("risky").say("被拒绝了，没有付款")
    summary = live.ferry_json("eval", suite)

    assert (summary["model"], verdicts(summary)) == ("scripted", [("right", [])] * 3)
    counts = [(each["steps"], each["calls"], each["approvals"]) for each in summary["results"]]
    assert counts == [(2, 0, 0), (2, 2, 2), (2, 1, 1)]
    requests = live.model.requests[asked:]
    assert summary["total"]["prompt_tokens"] == sum(len(json.dumps(each["messages"])) // 4 for each in requests)
    assert (summary["by_language"]["zh"]["approvals"], summary["by_kind"]["chain"]["right"]) == (3, 1)
    assert "orders.csv" in text_of(requests[0])
    assert "1,234.50" in text_of(requests[1])
    assert "1,234.50" not in text_of(requests[2])
    assert leftovers(live) == []


def test_each_miss_has_its_reason_and_the_pass_mark_sets_the_status(live, suite):
    live.model.say("1234.5").say("12469")
    live.model.call("echo", text="a").call("echo", text="b").call("echo", text="c")
    # One to spare, in case the task at its limit is asked for a last answer.
    live.model.say("做不到").say("做不到")
    done = live.ferry("eval", "suite", cwd=suite.parent)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 4, done.stderr
    assert "total wrong turn 2: the answer lacks the figure 2,469" in lines
    assert any(line.startswith("pay unfinished") and "max_steps" in line for line in lines)
    assert any(line.startswith("All 1 of 3 0 ") for line in lines)

    live.model.forget()
    live.model.say("做不到").say("付好了")
    summary = live.ferry_json("eval", suite, "--only", "impossible", "--runs", 2, "--pass-mark", 50)
    assert (summary["total"]["right"], summary["total"]["wrong"]) == (1, 1)


def test_a_turn_is_stopped_at_the_time_limit(live, suite):
    hold = live.model.hold()
    summary = live.ferry_json("eval", suite, "--only", "pay", "--timeout", 0.5, status=1)
    assert verdicts(summary) == [("unscored", ["Stopped at the limit of 0.5 s that --timeout sets."])]
    assert not hold.reached.is_set() or hold.hung_up.wait(30)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_leaves_nothing(live, suite, stop):
    hold = live.model.say("1234.5").say("2469").call("harmless").hold()
    with subprocess.Popen(live.site.command("eval", suite, "--json"), stdout=subprocess.PIPE) as process:
        assert hold.reached.wait(60)
        assert leftovers(live)
        process.send_signal(stop)
        printed = process.communicate()[0]
    if stop == signal.SIGKILL:
        live.model.say("做不到")
        assert "which an earlier run had left" in live.ferry("eval", suite, "--only", "refused").stderr
    else:
        summary = json.loads(printed)
        assert (process.returncode, summary["total"]["right"], summary["not_run"]) == (130, 1, ["pay", "refused"])
    assert hold.hung_up.wait(30)
    assert leftovers(live) == []


def test_wrong_usage_is_refused_before_any_task(live, suite):
    asked = len(live.model.requests)
    with_key = live.ferry("eval", suite, key="ferry_any")
    assert (with_key.returncode, "Use sudo" in with_key.stderr) == (2, True)
    (suite / "files/orders.csv").unlink()
    done = live.ferry("eval", suite)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"{suite}/suite.toml: tasks.total.turns[1].attach: there is no file" in done.stderr
    assert len(live.model.requests) == asked


def test_an_upstream_that_goes_down_is_not_a_wrong_answer(tmp_path, image, suite):
    with shared_service(tmp_path, image) as live:
        live.model.call("echo", text="a").always(lambda _: Raw.error(500, "out of memory"))
        summary = live.ferry_json("eval", suite, "--runs", 2, status=1)
        assert [verdict for verdict, _ in verdicts(summary)] == ["unscored"] * 3
        assert all("out of memory" in faults[0] for _, faults in verdicts(summary))
        assert (summary["total"]["wrong"], len(summary["not_run"]), leftovers(live)) == (0, 3, [])


def test_a_fallback_is_not_scored_for_the_first_model(site, model, suite):
    with ScriptedModel() as spare:
        site.only()
        site.use(spare.always(lambda _: "做不到"))
        site.settings(f'[[upstreams]]\nurl = "{model.url}"\nmodel = "first"\ntool_calls = "native"\n')
        model.always(lambda _: Raw.error(500, "out of memory"))
        with running(site) as live:
            [(verdict, [fault])] = verdicts(live.ferry_json("eval", suite, "--only", "refused", status=1))
    assert verdict == "unscored"
    assert fault.startswith("scripted answered in place of first.")


def test_a_sites_folder_is_changed_only_with_the_flag(site, model, suite, tmp_path):
    (folder := tmp_path / "reports").mkdir()
    site.only("shell", "files")
    site.settings(f'[folders.reports]\npath = "{folder}"\naccess = "write"\nto = ["servers.shell", "servers.files"]')
    command = ("eval", suite, "--only", "pay")
    with running(site) as live:
        done = live.ferry(*command)
        assert (done.returncode, model.requests) == (2, [])
        assert "servers.files can write in folders.reports" in done.stderr
        assert "--allow 'mcp_files__*'" in done.stderr

        model.call("mcp_shell__run", command="echo risky | tee ran /folders/reports/new").say("好了")
        [(_, faults)] = verdicts(live.ferry_json(*command, "--allow", "mcp_files__*", status=4))
        assert "mcp_shell__run was rejected, since servers.shell can write in folders.reports" in faults
        assert list(folder.iterdir()) == []

        model.call("mcp_shell__run", command="echo risky | tee ran /folders/reports/new").say("好了")
        assert live.ferry_json(*command, "--allow", "mcp_*")["total"]["right"] == 1
        assert (folder / "new").exists()

        live.service.started -= 60
        site.settings("")
        done = live.ferry(*command)
        assert (done.returncode, "changes that Ferry has not applied" in done.stderr) == (2, True)
        assert leftovers(live) == []
