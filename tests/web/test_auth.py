"""Every route against no key, and against another user's."""

from hashlib import sha256

import httpx
import pytest

from ferry.errors import ForbiddenError
from ferry.release.host.socket import request
from tests.live import outcome, send
from tests.talking import ran

OPEN = {
    "GET /healthz",
    "GET /readyz",
    "GET /api/session",
    "POST /api/session",
    "DELETE /api/session",
    "GET /api/sign-in",
    "POST /api/oidc",
    "POST /api/oidc-session",
    "POST /api/setup",
    "POST /api/setup/account",
}
OPERATORS = {
    "POST /api/drain": None,
    "POST /api/setup-link": None,
    "POST /api/audit/release": {"action": "upgrade"},
    "POST /api/reload": {"files": {}, "authorities": ""},
}
ADMINS = {
    "GET /api/users": None,
    "POST /api/users": {"name": "mallory", "admin": True},
    "PATCH /api/users/{name}": {"admin": True},
    "DELETE /api/users/{name}": None,
    "POST /api/users/{name}/link": None,
    "PUT /api/users/{name}/source": {"source": "local"},
    "POST /api/directory/sync": None,
    "GET /api/audit": None,
    "GET /api/audit.jsonl": None,
    "GET /api/audit/verify": None,
    "POST /api/checks": None,
    "GET /api/index": None,
    "POST /api/index": None,
    "POST /api/evals": {"skill": "any"},
    "POST /api/servers/{server}/accept": None,
    "PUT /api/skills/{file}": None,
    "DELETE /api/skills/{file}": None,
    "GET /api/previous-skills": None,
    "POST /api/previous-skills/{name}": None,
    "GET /api/groups": None,
    "GET /api/ratings": None,
}
OWNERS = {
    "GET /api/conversations/{conversation}": None,
    "PATCH /api/conversations/{conversation}": {"title": "mine now"},
    "DELETE /api/conversations/{conversation}": None,
    "POST /api/conversations/{conversation}/messages": {"text": "hello"},
    "GET /api/conversations/{conversation}/events": None,
    "POST /api/conversations/{conversation}/stop": None,
    "GET /api/conversations/{conversation}/report": None,
    "GET /api/conversations/{conversation}/trace": None,
    "GET /api/conversations/{conversation}/export": None,
    "GET /api/conversations/{conversation}/ratings": None,
    "PUT /api/conversations/{conversation}/ratings/{task}": {"good": False},
    "DELETE /api/conversations/{conversation}/ratings/{task}": None,
    "GET /api/texts/{path}": None,
    "GET /api/approvals/{approval}": None,
    "POST /api/approvals/{approval}": {"approve": True},
    "GET /api/files/{path}": None,
    "GET /api/folders/{name}/{path}": None,
    "DELETE /api/files/{path}": None,
    "GET /api/versions/{path}": None,
    "DELETE /api/versions/{path}": None,
    "POST /api/versions/{path}": {"version": sha256(b"alice's plans").hexdigest()},
    "DELETE /api/keys/{key}": None,
    "GET /api/previews/{path}": None,
    "PATCH /api/schedules/{schedule}": {"paused": True},
    "DELETE /api/schedules/{schedule}": None,
    "POST /api/schedules/{schedule}/runs": None,
}
# These take no id: they act on whatever is the caller's own.
EACH_THEIR_OWN = {
    "GET /api/conversations": None,
    "POST /api/conversations": None,
    "GET /api/approvals": None,
    "GET /api/files": None,
    "PUT /api/files/{path}": {"other": "content"},
    "GET /api/schedules": None,
    "POST /api/schedules": {"cron": "@yearly", "text": "Say hello"},
    "POST /api/schedule-drafts": {"cron": "@yearly", "text": "Say goodbye"},
    "GET /api/memory": None,
    "PUT /api/memory": {"text": "mine"},
    "GET /api/site-passwords": None,
    "PUT /api/site-passwords": {"site": "https://oa.corp.example", "password": "my own"},
    "DELETE /api/site-passwords": None,
    "GET /api/keys": None,
    "POST /api/keys": {},
    "PUT /api/password": {"current": "unknown", "password": "long enough"},
    "POST /api/calls": {"tool": "echo", "arguments": {"text": "a"}},
    "GET /api/tools": None,
    "GET /api/skills": None,
    "GET /api/skills/refused": None,
    "GET /api/prompts": None,
    "POST /api/prompts/{server}/{name}": {},
    "GET /api/status": None,
    "GET /api/usage": None,
    "GET /api/usage.csv": None,
    "GET /api/usage/today": None,
    "GET /api/uses": None,
    "GET /metrics": None,
    "GET /v1/models": None,
    "GET /v1/models/{name}": None,
    "POST /v1/chat/completions": {"model": "absent", "messages": [{"role": "user", "content": "hi"}]},
    "GET /api/models": None,
    "POST /v1/messages": {"model": "absent", "messages": [{"role": "user", "content": "hi"}]},
    "POST /v1/messages/count_tokens": {"model": "absent", "messages": [{"role": "user", "content": "hi"}]},
    "POST /v1/responses": {"model": "absent", "input": "hi"},
    "POST /mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}},
    "POST /v1/embeddings": {"model": "absent", "input": "hi"},
}
GUARDED = OPERATORS | ADMINS | OWNERS | EACH_THEIR_OWN


@pytest.fixture(scope="module")
def alice(live):
    """Has a file, a key, a schedule, a memory, a stored password, and a conversation that waits for approval."""
    alice = live.person()
    alice.put("/api/files/plans.txt", content=b"alice's plans").raise_for_status()
    alice.put("/api/memory", json={"text": "alice's wishes"}).raise_for_status()
    login = {"site": "https://oa.corp.example", "username": "alice's name", "password": "secret"}
    alice.put("/api/site-passwords", json=login).raise_for_status()
    live.model.call("risky", note="alice's payment")
    alice.route = send(alice, "alice's question")
    report = outcome(alice, alice.route)
    alice.ids = {
        "conversation": report["conversation"],
        "task": 1,
        "approval": report["approvals"][0]["id"],
        "key": alice.get("/api/keys").json()[0]["id"],
        "schedule": alice.post("/api/schedules", json={"cron": "@yearly", "text": "alice's routine"}).json()["id"],
        "path": "plans.txt",
        "name": alice.name,
    }
    return alice


@pytest.fixture(scope="module")
def bob(live):
    return live.person()


def try_route(client, route, alice):
    method, path = route.split()
    path = path.format(**alice.ids, server="any", file="any.zip")
    return client.request(method, path, json=GUARDED[route], params={"all": True})


def assert_untouched(live, alice):
    assert outcome(alice, alice.route)["status"] == "waiting"
    assert alice.get(alice.route).json()["title"] == "alice's question"
    assert alice.get("/api/files/plans.txt").content == b"alice's plans"
    assert ran(live.site, alice.name) == []
    assert [(each["paused"], each["runs"]) for each in alice.get("/api/schedules").json()] == [(False, [])]
    assert alice.get("/api/memory").json()["text"] == "alice's wishes"
    assert alice.get("/api/site-passwords").json()[0]["username"] == "alice's name"


def test_the_lists_above_hold_every_route(live):
    paths = live.client().get("/api/openapi.json").json()["paths"]
    described = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert described == OPEN | set(GUARDED) - {*OPERATORS, "POST /mcp"}


@pytest.mark.parametrize("key", [None, "ferry_" + "0" * 48])
def test_nothing_answers_without_a_valid_key(live, alice, key):
    nobody = live.client(key)
    for route in GUARDED:
        answer = try_route(nobody, route, alice)
        assert (route, answer.status_code) == (route, 401)
        assert "ferry key add" in answer.json()["error"]["message"]
    assert_untouched(live, alice)


def test_what_is_another_users_does_not_exist(live, alice, bob):
    for route in OWNERS:
        assert (route, try_route(bob, route, alice).status_code) == (route, 404)
    assert_untouched(live, alice)


def test_lists_show_nothing_of_another_user(live, alice):
    carol = live.person()
    for route in EACH_THEIR_OWN:
        answer = try_route(carol, route, alice)
        assert answer.status_code < 500, route
        assert not [mark for mark in ("alice's", alice.ids["key"], alice.ids["conversation"]) if mark in answer.text]
    assert carol.post("/api/keys", json={"user": alice.name}).status_code == 403
    assert_untouched(live, alice)


def test_a_user_cannot_do_an_admins_work(live, alice, bob):
    for route in ADMINS | OPERATORS:
        assert (route, try_route(bob, route, alice).status_code) == (route, 403)
    assert set(bob.get("/api/status").json()) == {"ready", "bundle", "version", "console", "faults"}
    assert_untouched(live, alice)


def test_an_admins_key_cannot_do_the_operators_work(live, alice):
    admin = live.person(admin=True)
    assert [try_route(admin, route, alice).status_code for route in OPERATORS] == [403] * len(OPERATORS)
    assert alice.ids["approval"] in admin.get("/api/approvals", params={"all": True}).text


def test_the_operators_token_counts_only_on_the_socket(live):
    token = live.site.layout.admin_token
    assert token.stat().st_mode & 0o777 == 0o600
    assert live.client(token.read_text()).get("/api/users").status_code == 401
    assert live.operator("GET", "/api/session")["via"] == "socket"


def test_the_socket_alone_proves_nothing(live):
    with httpx.Client(
        transport=httpx.HTTPTransport(uds=str(live.site.layout.socket)), base_url="http://ferry"
    ) as local:
        answer = local.get("/api/users", headers={"X-Ferry-User": "admin"})
    assert answer.status_code == 401
    assert "FERRY_KEY" in answer.json()["error"]["message"]


def test_only_the_operator_acts_as_another(live, alice, bob):
    acting = {"X-Ferry-User": alice.name}
    assert request(live.site.layout, "GET", "/api/session", headers=acting)["name"] == alice.name
    with pytest.raises(ForbiddenError, match="act as another"):
        request(live.site.layout, "GET", "/api/files", headers=acting | {"Authorization": f"Bearer {bob.key}"})


def test_a_sessions_secret_or_a_link_is_no_key(live, bob):
    assert live.client(bob.token).get("/api/files").status_code == 401
    assert live.client(cookies={"ferry_session": bob.key}).get("/api/files").status_code == 401
