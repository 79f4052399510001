"""Keys that expire, and keys for the gateway alone."""

import time

import pytest

HI = [{"role": "user", "content": "hi"}]


def test_a_key_stops_when_it_expires_and_says_so(live):
    owner = live.person()
    made = owner.post("/api/keys", json={"expires": time.time() + 1.5}).json()
    client = live.client(made["key"])
    assert client.get("/api/keys").status_code == 200
    time.sleep(max(made["expires"] - time.time(), 0))
    owner.post("/api/keys", json={})
    answer = client.get("/v1/models")
    assert (answer.status_code, "The key expired at" in answer.text) == (401, True)
    assert owner.delete(f"/api/keys/{made['id']}").status_code == 204


def test_a_key_that_expires_cannot_make_one_that_outlasts_it(live):
    owner, now = live.person(), time.time()
    client = live.client(owner.post("/api/keys", json={"expires": now + 600}).json()["key"])
    answers = [client.post("/api/keys", json={"expires": each}) for each in (None, now + 601, now + 60, 0, now, 1e300)]
    assert [answer.status_code for answer in answers] == [403, 403, 201, 400, 400, 400]


def test_a_key_for_the_gateway_reaches_the_models_and_nothing_else(live):
    owner = live.person(admin=True)
    made = live.ferry_json("key", "add", owner.name, "--gateway-only", "--expires", "90d")
    assert (made["gateway_only"], made["expires"]) == (True, pytest.approx(time.time() + 90 * 86_400, abs=60))
    client = live.client(made["key"])
    live.model.say("Hello.").say("Again.")
    for path in ("/v1/chat/completions", "/v1/messages"):
        assert client.post(path, json={"model": "default", "messages": HI}).status_code == 200
    assert "agent" not in [model["id"] for model in client.get("/v1/models").json()["data"]]
    assert client.post("/v1/chat/completions", json={"model": "agent", "messages": HI}).status_code == 403
    routes = ["GET /api/session", "POST /api/keys", "GET /api/files", "POST /mcp", "GET /metrics", "GET /api/users"]
    assert [client.request(*route.split(), json={}).status_code for route in routes] == [403] * len(routes)
    assert live.ferry("key", "list", owner.name).stdout.split()[-1] == "gateway"
    live.ferry("key", "remove", made["id"], check=True)
    assert client.get("/v1/models").status_code == 401


def test_a_wrong_expiry_names_the_right_forms(live):
    done = live.ferry("key", "add", "admin", "--expires", "soon")
    assert (done.returncode, "90d" in done.stderr) == (2, True)
