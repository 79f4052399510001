import csv
import io
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import anthropic
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

from ferry.gateway.chat import Usage
from ferry.service.usage import daily_limit
from ferry.settings.load import Settings
from tests.live import outcome, send, shared_service
from tests.scripted_model import Raw, Reply

ZONE = ZoneInfo("Pacific/Kiritimati")
SETTINGS = f"""
[agent]
timezone = "{ZONE}"
[groups.interns]
tokens_per_day = 150
"""
HI = [{"role": "user", "content": "Hi"}]


@pytest.fixture(scope="module")
def live(tmp_path_factory, image):
    with shared_service(tmp_path_factory.mktemp("usage"), image, SETTINGS) as live:
        live.model.count = lambda request: 100
        live.model.always(lambda request: "One two three")
        yield live


def chat(client, model="default"):
    return client.post("/v1/chat/completions", json={"model": model, "messages": HI})


def figures(client, **query):
    return {row.pop("name"): row for row in client.get("/api/usage", params=query).raise_for_status().json()}


def test_the_agent_and_every_api_are_counted_as_the_upstream_counts(live):
    ann, bob = live.person(groups=["sales", "上海"]), live.person(groups=["sales"])
    live.model.call("echo", text="a")
    outcome(ann, send(ann, "Echo a"))
    chat(ann, "agent").raise_for_status()
    chat(bob).raise_for_status()
    bob.post("/v1/messages", json={"model": "default", "max_tokens": 9, "messages": HI}).raise_for_status()
    bob.post("/v1/responses", json={"model": "default", "input": "Hi", "stream": True}).raise_for_status()

    rows = {row["name"]: row for row in live.ferry_json("usage")}
    assert [rows[ann.name][key] for key in ("requests", "prompt_tokens", "completion_tokens")] == [3, 300, 8]
    assert [rows[bob.name][key] for key in ("requests", "prompt_tokens", "completion_tokens")] == [3, 300, 9]
    groups = {row["name"]: row["requests"] for row in live.ferry_json("usage", "--by", "group", "--since", "1d")}
    assert (groups["sales"], groups["上海"]) == (6, 3)

    live.ferry("doctor")
    admin = live.person(admin=True)
    assert figures(admin, by="model")["scripted"]["requests"] == len(live.model.requests) + len(live.model.probes)
    assert figures(admin)["(ferry)"]["requests"] >= len(live.model.probes) > 0


def test_a_colleague_sees_only_their_own_and_metrics_name_people_only_to_an_admin(live):
    ann, bob, admin = live.person(), live.person(), live.person(admin=True)
    chat(ann), chat(bob)
    assert list(figures(ann)) == [ann.name]
    assert ann.get("/api/usage", params={"user": bob.name}).status_code == 403
    assert bob.name not in ann.get("/api/usage.csv").text + ann.get("/metrics").text
    samples = [each for family in text_string_to_metric_families(admin.get("/metrics").text) for each in family.samples]
    his = {(each.name, each.labels.get("kind")): each.value for each in samples if each.labels.get("user") == bob.name}
    assert his["ferry_usage_user_tokens_total", "prompt"] == 100
    assert his["ferry_usage_today_tokens", None] == 103


def test_a_refused_request_costs_nothing_and_one_that_is_not_counted_upstream_is_estimated(live):
    ann = live.person()
    live.model.fail(400, "no")
    assert chat(ann).status_code == 400
    assert [figures(ann)[ann.name][key] for key in ("requests", "failed", "prompt_tokens")] == [1, 1, 0]
    live.model.reply(Raw(200, '{"choices": [{"message": {"content": "你好世界"}, "finish_reason": "stop"}]}'))
    chat(ann).raise_for_status()
    assert [figures(ann)[ann.name][key] for key in ("estimated", "completion_tokens")] == [1, 4]
    assert "estimates" in live.ferry("usage", key=ann.key).stderr


def test_hanging_up_does_not_make_a_request_free(live):
    ann = live.person()
    hold = live.model.hold("很长的回答" * 20)
    with ann.stream("POST", "/v1/chat/completions", json={"model": "default", "messages": HI, "stream": True}) as reply:
        next(line for line in reply.iter_lines() if "content" in line)
    assert hold.hung_up.wait(30)
    assert [figures(ann)[ann.name][key] for key in ("failed", "estimated", "completion_tokens")] == [0, 1, 100]


def test_a_call_that_breaks_off_is_not_free(live):
    ann = live.person()
    live.model.reply(Reply(Reply.call("echo", text="字" * 400).deltas, finish=None))
    assert chat(ann).status_code == 503
    row = figures(ann)[ann.name]
    assert (row["failed"], row["estimated"], row["completion_tokens"] > 400) == (1, 1, True)


def test_past_the_limit_every_way_in_says_when_it_ends_and_the_next_day_is_new(live, monkeypatch):
    ann, other = live.person(groups=["Interns"]), live.person(groups=["interns"])
    assert [chat(ann).status_code for _ in range(2)] == [200, 200]
    asked, midnight = len(live.model.requests), f"{datetime.now(ZONE) + timedelta(1):%Y-%m-%d} 00:00"

    for model in ("default", "agent"):
        with pytest.raises(openai.RateLimitError, match=f"206 tokens.*150.*{midnight}") as refused:
            openai.OpenAI(base_url=f"{live.address}/v1", api_key=ann.key).chat.completions.create(
                model=model, messages=HI
            )
        assert refused.value.code == "insufficient_quota"
    ends = ann.get("/api/usage/today").json()["ends"]
    assert time.time() + int(refused.value.response.headers["Retry-After"]) == pytest.approx(ends, abs=30)
    assert datetime.fromtimestamp(ends, ZONE).strftime("%Y-%m-%d %H:%M") == midnight
    with pytest.raises(anthropic.RateLimitError):
        anthropic.Anthropic(base_url=live.address, api_key=ann.key).messages.create(
            model="default", max_tokens=9, messages=HI
        )
    ann.headers["Accept-Language"] = "zh"
    report = outcome(ann, send(ann, "你好"))
    assert report["status"] == "failed"
    assert f"每日限额为 150。{midnight}" in report["error"]
    assert "tokens_per_day" not in report["error"]
    assert len(live.model.requests) == asked
    assert chat(other).status_code == 200

    monkeypatch.setattr(live.service.usage, "now", lambda: datetime.now(ZONE) + timedelta(1))
    assert chat(ann).status_code == 200
    assert [row["requests"] for row in figures(ann, by="day").values()] == [2, 1]
    assert len(figures(ann, by="day", until=midnight[:10])) == len(figures(ann, by="day", since=midnight[:10])) == 1


def test_a_task_stops_at_the_step_that_passes_the_limit(live):
    ann = live.person(groups=["interns"])
    live.model.call("echo", text="a").call("echo", text="b")
    assert chat(ann, "agent").status_code == 429
    assert figures(ann)[ann.name]["requests"] == 2


@pytest.mark.parametrize(
    ("user", "groups", "limit"),
    [
        ("bob", [], None),
        ("bob", ["low", "unlisted"], (10, "groups.low")),
        ("bob", ["LOW", "high"], (99, "groups.high")),
        ("ann", ["high"], (5, "users.Ann")),
    ],
)
def test_which_limit_holds(user, groups, limit):
    tables = {"low": {"tokens_per_day": 10}, "high": {"tokens_per_day": 99}}
    settings = Settings(bundle={"name": "b", "version": "1"}, groups=tables, users={"Ann": {"tokens_per_day": 5}})
    assert daily_limit(settings, user, groups) == limit


def test_tools_and_skills_count_their_uses_and_failures(live):
    ann = live.person()
    live.site.skill("minutes", "Write the minutes of a meeting.")
    live.model.reply(Reply.calls(("echo", {"text": "a"}), ("echo", {}), ("forbidden", {}), ("invented", {})))
    assert outcome(ann, send(ann, "/minutes of today"))["status"] == "done"
    live.model.fail(400)
    assert outcome(ann, send(ann, "/minutes of yesterday"))["status"] == "failed"
    assert live.ferry_json("usage", "--by", "tool", key=ann.key) == [{"name": "echo", "uses": 2, "failed": 1}]
    assert live.ferry_json("usage", "--by", "skill", key=ann.key) == [{"name": "minutes", "uses": 2, "failed": 1}]


def test_the_export_opens_in_a_spreadsheet_as_text(live):
    ann = live.person(groups=["财务", "sales"])
    live.service.usage.count(ann.name, "=1+1", Usage(7, 2, 3))
    exported = ann.get("/api/usage.csv").content
    assert exported.startswith(b"\xef\xbb\xbf")
    [row] = csv.DictReader(io.StringIO(exported.decode("utf-8-sig")))
    assert (row["groups"], row["model"], row["prompt_tokens"], row["cached_tokens"]) == (
        "sales; 财务",
        "'=1+1",
        "7",
        "2",
    )
    assert live.ferry("usage", "--csv", "--by", "group", key=ann.key).stdout.splitlines()[2] == "财务,1,7,3,2,0,0"


def test_a_removed_user_stays_in_the_totals_and_a_namesake_starts_afresh(live):
    ann, admin = live.person(groups=["interns"]), live.person(admin=True)
    for _ in range(2):
        assert [chat(ann).status_code for _ in range(3)] == [200, 200, 429]
        admin.delete(f"/api/users/{ann.name}").raise_for_status()
        admin.post("/api/users", json={"name": ann.name, "groups": ["interns"]}).raise_for_status()
        ann.headers["Authorization"] = f"Bearer {admin.post('/api/keys', json={'user': ann.name}).json()['key']}"
    assert figures(ann) == {}
    assert figures(admin)[f"{ann.name} (removed)"]["requests"] == 4


def test_verifying_the_audit_log_from_the_command_line(live):
    seal = live.ferry_json("audit", "--verify")["seal"]
    assert "No entry was changed" in live.ferry("audit", "--seal", seal, check=True).stdout
    wrong = live.ferry("audit", "--seal", f"{seal[:-4]}0000")
    assert (wrong.returncode, "not the one" in wrong.stdout) == (1, True)
    assert live.ferry("audit", "--seal", "yesterday").returncode == 2
