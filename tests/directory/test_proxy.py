from tests.directory.company import message

HEADERS = {"user_header": "X-User", "groups_header": "X-Groups", "admin_groups": ["IT"]}


def named(company, name, *groups):
    return company.live.browser(headers={"X-User": name.encode(), "X-Groups": ", ".join(groups).encode()})


def test_the_header_gives_groups_and_admins_and_keys_follow(company):
    company.configure(service=HEADERS)
    proxied = named(company, "王五", "华东 销售", "it")
    me = proxied.get("/api/session").json()
    assert (me["source"], me["groups"], me["admin"]) == ("proxy", ["it", "华东 销售"], True)
    key = company.key_of(proxied)
    assert company.root.patch("/api/users/王五", json={"leave": ["it"]}).status_code == 409

    named(company, "王五").get("/api/session")
    me = key.get("/api/session").json()
    assert (me["groups"], me["admin"]) == ([], False)
    twice = [("X-User", "ann"), ("X-Groups", "IT"), ("X-Groups", "sales")]
    assert "came twice" in message(company.live.client().get("/api/session", headers=twice))
    assert key.get("/api/session", headers={"X-Groups": "IT"}).json()["groups"] == []


def test_a_user_with_a_password_keeps_the_groups_that_an_admin_gave(company):
    company.configure(service=HEADERS)
    local = company.live.person(groups=["own"])
    company.live.browser().post("/api/setup", json={"token": local.token, "password": "long enough"})
    me = named(company, local.name, "IT").get("/api/session").json()
    assert (me["source"], me["groups"], me["admin"]) == ("local", ["own"], False)


def test_keys_stop_when_the_proxy_has_not_named_their_user_for_days(company):
    company.configure(service=HEADERS)
    proxied = named(company, "ann")
    key = company.key_of(proxied)
    company.last_seen("ann", days_ago=400)
    assert company.sync().json()["changed"] == []
    company.configure(service=HEADERS | {"absent_days": 30})
    company.sync()
    assert key.get("/api/keys").status_code == 403
    assert [client.get("/api/keys").status_code for client in (proxied, key)] == [200, 200]


def test_an_admins_suspension_holds_whatever_the_company_says(company):
    company.configure(service=HEADERS)
    proxied = named(company, "ann")
    key = company.key_of(proxied)
    assert company.live.ferry_json("user", "set", "ann", "--suspend")["suspended"]
    assert all("has suspended ann" in message(client.get("/api/keys")) for client in (proxied, key))
    assert "suspended" in company.live.ferry("user", "list").stdout
    assert company.root.patch("/api/users/admin", json={"suspended": True}).status_code == 409
    company.root.patch("/api/users/ann", json={"suspended": False})
    assert key.get("/api/keys").status_code == 200
