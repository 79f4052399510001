"""Behind a reverse proxy. The test's client plays the proxy, from one loopback address that is trusted."""

import httpx
import pytest

from tests.live import PASSWORD, shared_service

BEHIND_A_PROXY = """
[service]
root_path = "/tools/ferry"
user_header = "X-Remote-User"
trusted_proxies = ["127.0.0.2"]
"""


@pytest.fixture(scope="module")
def live(tmp_path_factory, image):
    with shared_service(tmp_path_factory.mktemp("proxy"), image, BEHIND_A_PROXY) as live:
        yield live


def proxy(live, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return live.browser(transport=httpx.HTTPTransport(local_address="127.0.0.2", verify=False), headers=named)


@pytest.mark.parametrize("prefix", ["/tools/ferry", ""])
def test_the_sub_path_may_be_passed_on_or_stripped(live, prefix):
    person, origin = live.person(), live.address.removesuffix("/tools/ferry")
    assert person.get(f"{origin}{prefix}/api/session").json()["name"] == person.name
    page = person.get(f"{origin}{prefix}/")
    assert "<html" in page.text
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert person.get(f"{origin}{prefix}/console/index.html").text == page.text
    assert person.get(f"{origin}{prefix}/api/openapi.json").json()["servers"] == [{"url": "/tools/ferry"}]


def test_redirects_stay_under_the_sub_path(live):
    client = live.client(follow_redirects=True)
    assert str(client.get(live.address).url) == f"{live.address}/"
    assert str(client.get("/api/docs").url) == f"{live.address}/#/api"


def test_links_and_cookies_follow_what_the_proxy_says(live):
    admin = live.person(admin=True)
    outside = proxy(live, Host="ai.corp.example", X_Forwarded_Proto="https", X_Forwarded_For="10.0.0.7")
    made = outside.post("/api/users", json={"name": "dora"}, headers={"Authorization": f"Bearer {admin.key}"}).json()
    address, _, token = made["link"].partition("#/setup/")
    assert address == "https://ai.corp.example/tools/ferry/"
    assert "Secure" in outside.post("/api/setup", json={"token": token, "password": PASSWORD}).headers["set-cookie"]
    assert admin.get("/api/audit", params={"user": "dora"}).json()[0]["detail"]["address"] == "10.0.0.7"


def test_sign_on_names_a_user_who_is_added_on_first_sight(live):
    me = proxy(live, X_Remote_User="张三".encode(), Authorization="Bearer the-proxys-own").get("/api/session").json()
    assert (me["name"], me["via"], me["admin"]) == ("张三", "sso", False)
    actions = [entry["action"] for entry in live.person(admin=True).get("/api/audit?user=张三").json()]
    assert actions == ["login", "user.add"]


def test_sign_on_is_believed_only_from_the_proxy(live):
    claims = {"X-Remote-User": "erin", "X-Forwarded-For": "127.0.0.2"}
    assert live.browser(headers=claims).get("/api/files").status_code == 401
    assert (
        proxy(live).get("/api/files", headers=[("X-Remote-User", "erin"), ("X-Remote-User", "fay")]).status_code == 401
    )
    assert proxy(live, X_Remote_User="Admin").get("/api/users").status_code == 403


def test_sign_on_is_guarded_against_other_sites(live):
    assert proxy(live, X_Remote_User="erin", X_Requested_With="").post("/api/conversations").status_code == 403
