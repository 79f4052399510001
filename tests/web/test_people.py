import sqlite3
import time
from contextlib import closing

import pytest

from tests.live import PASSWORD, outcome, send


def signed_in(live):
    person, browser = live.person(), live.browser()
    browser.post("/api/setup", json={"token": person.token, "password": PASSWORD}).raise_for_status()
    return person, browser


def sign_in(live, name, password=PASSWORD):
    return live.browser().post("/api/session", json={"name": name, "password": password})


def test_the_first_admin_sets_a_password_through_a_link_that_works_once(live):
    assert sign_in(live, "admin", "").status_code == 401
    link = live.operator("POST", "/api/setup-link")["link"]
    assert link.startswith(f"{live.address}/#/setup/")
    setup, browser = {"token": link.rpartition("/")[2], "password": PASSWORD}, live.browser()

    assert "8 to 256" in browser.post("/api/setup", json=setup | {"password": "short"}).text
    assert browser.post("/api/setup", json=setup).json()["admin"] is True
    assert browser.get("/api/session").json()["via"] == "password"
    assert live.browser().post("/api/setup", json=setup).status_code == 403
    assert live.operator("POST", "/api/setup-link") == {"link": None}


def test_a_link_expires(live):
    person = live.person()
    with closing(sqlite3.connect(live.site.layout.database)) as database, database:
        database.execute("update tokens set expires = ? where user = ? and kind = 'link'", (time.time(), person.name))
    assert live.browser().post("/api/setup", json={"token": person.token, "password": PASSWORD}).status_code == 403


def test_no_password_or_token_is_stored_in_clear(live):
    person, browser = signed_in(live)
    with closing(sqlite3.connect(live.site.layout.database)) as database:
        stored = "\n".join(database.iterdump())
    assert "$argon2id$" in stored
    assert not [
        each for each in (PASSWORD, person.key, person.token, browser.cookies["ferry_session"]) if each in stored
    ]


def test_signing_out_ends_the_session_on_the_server(live):
    _, browser = signed_in(live)
    copy = live.browser(cookies={"ferry_session": browser.cookies["ferry_session"]})
    browser.delete("/api/session")
    assert copy.get("/api/session").json() is None


def test_the_cookie_is_out_of_reach_of_scripts_and_other_sites(live):
    person, browser = signed_in(live)
    cookie = sign_in(live, person.name.upper()).headers["set-cookie"].lower()
    assert "httponly" in cookie and "samesite=strict" in cookie

    del browser.headers["X-Requested-With"]
    assert browser.get("/api/conversations").status_code == 200
    assert browser.post("/api/conversations").status_code == 403
    assert browser.post("/api/session", json={"name": person.name, "password": PASSWORD}).status_code == 403
    asked = browser.options("/api/conversations", headers={"Origin": "http://other.example"})
    assert "access-control-allow-origin" not in asked.headers


def test_a_new_password_ends_the_other_sessions(live):
    person, browser = signed_in(live)
    other = live.browser(cookies={"ferry_session": browser.cookies["ferry_session"]})
    assert browser.put("/api/password", json={"current": "wrong", "password": "新的密码 1234"}).status_code == 403
    assert browser.put("/api/password", json={"current": PASSWORD, "password": "新的密码 1234"}).status_code == 204
    assert browser.get("/api/session").json()["name"] == person.name
    assert other.get("/api/session").json() is None
    assert sign_in(live, person.name, "新的密码 １２３４").status_code == 200


def test_repeated_failures_slow_down_and_are_audited(live):
    person, _ = signed_in(live)
    assert [sign_in(live, person.name, "wrong").status_code for _ in range(5)] == [401] * 5
    slowed = next(answer for _ in range(4) if (answer := sign_in(live, person.name, "wrong")).status_code == 429)
    assert int(slowed.headers["Retry-After"]) >= 1
    assert sign_in(live, "my password typed as a name").json() == sign_in(live, live.person().name).json()

    entries = live.operator("GET", "/api/audit")
    assert (person.name, "login", "failed") in {(each["user"], each["action"], each["outcome"]) for each in entries}
    assert "my password" not in str(entries)


@pytest.mark.parametrize("name", ["", "..", "a/b", "_check-1", "a b", "a\n", "x" * 61, "-rf"])
def test_a_name_must_be_plain(live, name):
    answer = live.person(admin=True).post("/api/users", json={"name": name})
    assert answer.status_code == 400
    assert "cannot name a user" in answer.text


def test_names_differ_in_more_than_case_and_admin_stays(live):
    admin = live.person(admin=True)
    assert admin.post("/api/users", json={"name": "ADMIN"}).status_code == 409
    assert admin.delete("/api/users/admin").status_code == 409
    assert admin.patch("/api/users/admin", json={"admin": False}).status_code == 409


def test_a_namesake_inherits_nothing_from_a_removed_user(live):
    admin, person = live.person(admin=True), live.person()
    person.put("/api/files/salary.csv", content=b"1")
    live.model.say("Noted.")
    outcome(person, send(person, "Remember this."))

    assert admin.delete(f"/api/users/{person.name}").status_code == 204
    admin.post("/api/users", json={"name": person.name}).raise_for_status()
    assert person.get("/api/files").status_code == 401
    namesake = live.client(admin.post("/api/keys", json={"user": person.name}).json()["key"])
    assert namesake.get("/api/files").json() == namesake.get("/api/conversations").json() == []


def test_a_change_of_role_or_a_removed_key_counts_at_once(live):
    admin, person = live.person(admin=True), live.person(admin=True, groups=["finance"])
    admin.patch(f"/api/users/{person.name}", json={"admin": False})
    assert person.get("/api/users").status_code == 403
    assert person.get("/api/session").json()["groups"] == ["finance"]

    [key] = person.get("/api/keys").json()
    assert key["last_used"]
    person.delete(f"/api/keys/{key['id']}")
    assert person.get("/api/keys").status_code == 401
