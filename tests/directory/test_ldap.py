"""Against a real slapd and a real domain controller."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from tests.directory.company import message
from tests.directory.servers import GROUPS, PASSWORD, PEOPLE, ROOT, free_port, trust
from tests.live import PASSWORD as LOCAL_PASSWORD
from tests.live import outcome, send
from tests.scripted_model import Reply
from tests.talking import ran

pytestmark = pytest.mark.full


def test_each_form_of_a_name_is_one_user_with_groups_at_any_depth(company, ldap):
    team = ldap.add_group("华东 销售 (一组)", ldap.add("张三", "张三（销售）"))
    sales = ldap.add_group("Sales Dept", team)
    ldap.join("华东 销售 (一组)", ldap.add_group("Ferry Admins", sales))  # A circle.
    named = {"groups": ["sales dept"]}
    company.configure(ldap=ldap.settings(admin_groups=["ferry admins"], group_base=GROUPS), funcs=named)

    for name in ("张三", "CORP\\张三", "张三@corp.example", " 张三@CORP.EXAMPLE "):
        me = company.sign_in(name).me
        assert (me["name"], me["display_name"], me["source"], me["admin"]) == ("张三", "张三（销售）", "ldap", True)
        assert me["groups"] == ["Ferry Admins", "sales dept", "华东 销售 (一组)"]
    assert company.try_password("OTHER\\张三")[1].status_code == 401
    assert [user["name"] for user in company.root.get("/api/users").json()] == ["admin", "张三"]

    company.configure(ldap=ldap.settings(url=ldap.starttls_url, filter="(|(cn=张三*)(sn=nobody))", domains=["other"]))
    assert company.sign_in("OTHER\\张三").me["name"] == "张三"


def test_no_empty_password_binds_and_no_name_changes_the_filter(company, ldap):
    ldap.add("guarded")
    company.configure(ldap=ldap.settings())
    for password in ("", "\0", f"{PASSWORD}\0more", "wrong"):
        assert company.try_password("guarded", password)[1].status_code == 401
    for name in ("*", "guard*", "guarded)(cn=*", "guarded\0", "gu\\61rded", "guar\u00added", "", "CORP\\", "@", "\\"):
        assert (name, company.try_password(name)[1].status_code) == (name, 401)
    assert company.try_password("CORP\\GUARDED", "wrong")[1].status_code == 401
    assert company.try_password("guarded@corp.example")[1].status_code == 429
    assert company.service.accounts.store.user("guarded") is None


def test_a_local_account_is_the_directorys_only_once_an_admin_hands_it_over(company, ldap):
    local = company.live.person(groups=["own"])
    local.put("/api/files/plans.txt", content=b"mine").raise_for_status()
    before = company.live.browser()
    before.post("/api/setup", json={"token": local.token, "password": LOCAL_PASSWORD}).raise_for_status()
    ldap.add(local.name)
    ldap.add("admin")
    ldap.add("li.si")
    company.configure(ldap=ldap.settings())

    assert [company.try_password(name)[1].status_code for name in (local.name, "admin", "ADMIN")] == [401] * 3
    assert company.try_password("CORP\\admin")[1].status_code == 409
    assert f"ferry user set {local.name} --source ldap" in message(company.try_password(f"CORP\\{local.name}")[1])
    assert company.sign_in(local.name, LOCAL_PASSWORD).me["source"] == "local"
    assert company.root.put("/api/users/admin/source", json={"source": "ldap"}).status_code == 409
    absent = company.root.put(f"/api/users/{local.name}/source", json={"source": "ldap", "directory_name": "nobody"})
    assert absent.status_code == 404

    handed = company.live.ferry_json("user", "set", local.name, "--source", "ldap", "--directory-name", "li.si")
    assert (handed["directory_name"], handed["has_password"], "own" in handed["groups"]) == ("li.si", False, False)
    assert before.get("/api/session").json() is None
    assert company.try_password(local.name, LOCAL_PASSWORD)[1].status_code == 401
    after = company.sign_in("li.si")
    assert after.get("/api/files/plans.txt").content == local.get("/api/files/plans.txt").content == b"mine"

    route = f"/api/users/{local.name}"
    assert after.put("/api/password", json={"current": PASSWORD, "password": LOCAL_PASSWORD}).status_code == 409
    assert company.root.post(f"{route}/link").status_code == 409
    assert "come from the directory" in message(company.root.patch(route, json={"join": ["own"]}))
    assert company.root.patch(route, json={"admin": True}).json()["admin"]
    company.configure(ldap=ldap.settings(admin_groups=["Nobody's"]))
    company.sync()
    assert not company.user(local.name)["admin"]
    assert company.root.patch(route, json={"admin": True}).status_code == 409


def test_a_rename_keeps_the_work_and_a_reused_name_inherits_nothing(company, ldap):
    ldap.add("wang")
    company.configure(ldap=ldap.settings())
    company.sign_in("wang").put("/api/files/plans.txt", content=b"the first Wang's").raise_for_status()
    ldap.rename("wang", "wang.wei")
    ldap.add("wang")

    second = company.sign_in("wang")
    assert (second.me["name"], second.get("/api/files/plans.txt").status_code) == ("wang-2", 404)
    assert company.sign_in("wang.wei").get("/api/files/plans.txt").content == b"the first Wang's"
    assert company.user("wang")["directory_name"] == "wang.wei"


def test_whoever_is_disabled_loses_sessions_keys_schedules_and_tasks_and_gets_them_back(company, ldap):
    ldap.add("zhao")
    company.configure(ldap=ldap.settings(check_seconds=1))
    live, browser = company.live, company.sign_in("zhao")
    key = company.key_of(browser)
    schedule = key.post("/api/schedules", json={"cron": "@yearly", "text": "Report"}).json()

    def until(barred):
        deadline = time.monotonic() + 20
        while company.user("zhao")["barred"] != barred:
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def disable_then_call(request):
        ldap.disable("zhao")
        until("disabled")
        return Reply.call("harmless")

    live.model.call("harmless").answer(disable_then_call)
    report = outcome(company.root, send(key, "Twice"))
    assert (report["status"], ran(live.site, "zhao")) == ("failed", ["harmless"])
    assert "is disabled" in report["error"]
    assert browser.get("/api/session").json() is None
    assert [key.get(path).status_code for path in ("/api/files/ran", "/v1/models")] == [403, 403]
    assert company.try_password("zhao")[1].status_code in (401, 403)
    assert company.root.post(f"/api/schedules/{schedule['id']}/runs").status_code == 403
    company.service.scheduler.now = lambda: schedule["next"][0]
    live.on_loop(company.service.scheduler.tick)
    assert [each["runs"] for each in company.root.get("/api/schedules", params={"all": True}).json()] == [[]]
    assert "ran" in live.ferry("files", "--user", "zhao").stdout

    ldap.enable("zhao")
    until(None)
    live.on_loop(company.service.scheduler.tick)
    assert [each["runs"] for each in key.get("/api/schedules").json()] == [[]]
    assert key.get("/api/files/ran").text == "harmless\n"
    assert browser.get("/api/session").json() is None
    actions = [entry.action for entry in company.service.audit.entries(user="(directory)")]
    assert actions == ["user.resume", "user.suspend", "user.add"]


def test_each_way_of_leaving_counts(company, ldap):
    names = ["stays", "expires", "deleted", "moved", "ungrouped", "demoted"]
    people = {name: ldap.add(name) for name in names}
    ldap.add_group("Staff", *people.values())
    ldap.add_group("Leads", people["demoted"])
    company.configure(ldap=ldap.settings(user_groups=["Staff"], admin_groups=["Leads"]))
    keys = {name: company.key_of(company.sign_in(name)) for name in names}
    assert keys["demoted"].get("/api/users").status_code == 200

    ldap.expire("expires")
    ldap.delete("deleted")
    ldap.rename("moved", "moved.out", under=f"ou=Leavers,{ROOT}")
    ldap.leave("Staff", people["ungrouped"])
    ldap.leave("Leads", people["demoted"])
    ldap.add("outsider")
    assert company.live.ferry_json("user", "sync")["held"] == []
    assert [company.user(name)["barred"] for name in names] == [None, "disabled", "gone", "gone", "groups", None]
    assert [key.get("/api/keys").status_code for key in keys.values()] == [200, 403, 403, 403, 403, 200]
    assert keys["demoted"].get("/api/users").status_code == 403
    assert "none of the groups" in message(company.try_password("outsider")[1])
    assert company.try_password("expires")[1].status_code in (401, 403)

    assert company.root.put("/api/users/deleted/source", json={"source": "local"}).json()["suspended"]
    assert keys["deleted"].get("/api/keys").status_code == 403


def test_an_outage_or_a_wrong_setting_removes_no_one(company, ldap):
    ldap.add_group("Kept", ldap.add("sun"))
    ldap.add("zhou")
    company.configure(ldap=ldap.settings())
    browser = company.sign_in("sun")
    link = company.live.operator("POST", "/api/users/admin/link")["link"]
    company.live.browser().post("/api/setup", json={"token": link.rpartition("/")[2], "password": LOCAL_PASSWORD})

    failing = [{"url": f"ldaps://127.0.0.1:{free_port()}"}, {"password": "wrong"}, {"base": f"ou=Typo,{ROOT}"}]
    failing += [{"base": GROUPS}, {"filter": "(cn=nobody)"}, {"group_base": f"ou=Typo,{ROOT}"}]
    held = [{"group_base": PEOPLE}, {"filter": f"({ldap.naming}=zhou)"}]
    for wrong in failing + held:
        company.configure(ldap=ldap.settings(**wrong))
        answer = company.sync()
        assert answer.json()["held"] == ["sun"] if wrong in held else answer.status_code == 503, wrong
        assert "Kept" in browser.get("/api/session").json()["groups"]
        if wrong == held[0]:
            assert "Kept" in company.sign_in("sun").me["groups"]
    assert "ferry user sync --force" in company.root.get("/api/status").json()["warnings"][-1]
    assert company.findings()["ldap sync"][0] == "failed"
    assert company.live.ferry("user", "sync").returncode == 1
    assert company.live.ferry_json("user", "sync", "--force")["changed"] == ["sun"]
    assert browser.get("/api/session").json() is None

    company.configure(ldap=ldap.settings(**failing[0]))
    refusals = [company.try_password("zhou")[1] for _ in range(7)]
    assert {(each.status_code, "127.0.0.1" in each.text) for each in refusals} == {(503, False)}
    assert company.sign_in("admin", LOCAL_PASSWORD).me["admin"]


def test_a_held_loss_holds_back_nothing_that_the_directory_does_later(company, ldap):
    ldap.add_group("Lunch", ldap.add("gao"), ldap.add("he"), ldap.add("lin"))
    company.configure(ldap=ldap.settings())
    goes, deleted = (company.key_of(company.sign_in(name)) for name in ("he", "lin"))
    company.sign_in("gao")
    company.configure(ldap=ldap.settings(group_base=PEOPLE, filter=f"({ldap.naming}=gao)"))
    assert company.sync().json()["held"] == ["gao", "he", "lin"]
    ldap.leave("Lunch", ldap.dn("he"))
    company.sync()
    assert "Lunch" not in goes.get("/api/session").json()["groups"]
    assert "Lunch" in deleted.get("/api/session").json()["groups"]
    ldap.disable("he")
    ldap.delete("lin")
    assert company.sync().json()["held"] == ["gao"]
    assert [key.get("/api/session").status_code for key in (goes, deleted)] == [403, 403]

    company.configure()
    company.sync()
    assert "1 in all: gao" in company.root.get("/api/status").json()["warnings"][-1]


def test_a_server_that_hangs_holds_up_nothing_and_the_next_takes_over(company, slapd):
    slapd.add("wu")
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        company.configure(
            ldap=slapd.settings(url=[f"ldaps://127.0.0.1:{silent.getsockname()[1]}", slapd.url], timeout_seconds=2)
        )
        signing_in = pool.submit(company.sign_in, "wu")
        with silent.accept()[0]:
            assert company.root.get("/api/session").json()["name"] == "admin"
            assert not signing_in.done()
            assert signing_in.result().me["name"] == "wu"
        started = time.monotonic()
        company.sign_in("wu")
        assert time.monotonic() - started < 2


def test_the_doctor_tells_the_faults_apart(company, ldap):
    ldap.add_group("Doctors", ldap.add("qian"))
    company.configure(ldap=ldap.settings(url=[ldap.url, ldap.starttls_url], admin_groups=["doctors"]))
    results = company.live.ferry_json("doctor")
    found = {each["name"]: each["status"] for each in results if each["name"].startswith("ldap")}
    assert found == {f"ldap {each}": "ok" for each in (ldap.url, ldap.starttls_url, "base", "filter", "groups")}

    def fault(**wrong):
        company.configure(ldap=ldap.settings(**wrong))
        [(name, detail)] = [(name, detail) for name, (status, detail) in company.findings().items() if status != "ok"]
        return f"{name}: {detail}"

    plain_port = ldap.starttls_url.replace("ldap:", "ldaps:") + ("" if ldap.starttls_url.count(":") == 2 else ":389")
    assert "Check the address" in fault(url=f"ldaps://127.0.0.1:{free_port()}")
    assert "did not start TLS" in fault(url=plain_port)
    assert "refused the service account" in fault(password="wrong")
    assert "refused the service account" in fault(user=f"cn=nobody,{ROOT}")
    for base in (f"ou=Typo,{ROOT}", "dc=other,dc=example", "People"):
        assert fault(base=base).startswith("ldap base: [ldap] base: the directory has no")
    assert fault(filter="(cn=nobody)").startswith("ldap filter: The filter (cn=nobody) finds no one")
    assert "is not an LDAP filter" in fault(filter="(person)")
    assert "Check [ldap] name_attribute" in fault(name_attribute="roomNumber")
    assert "Check [ldap] id_attribute" in fault(id_attribute="roomNumber")
    assert fault(admin_groups=["Doctor"]).startswith("ldap groups: There is no group Doctor")
    trust(company.live.site, trustme.CA())
    assert all("certificate of" in fault(url=url) for url in (ldap.url, ldap.starttls_url))


def test_a_certificate_for_another_name_is_refused(company, slapd):
    company.configure(ldap=slapd.settings(url=f"ldaps://localhost:{slapd.port}"))
    [(status, detail)] = company.findings().values()
    assert (status, "Hostname mismatch" in detail) == ("failed", True)


def test_what_only_active_directory_has(company, samba):
    person = samba.add("e1001")
    samba.modify(person, "replace", "userPrincipalName", "feng.li@mail.example")
    samba.add_group("Everyone, really", f"cn=Domain Users,cn=Users,{ROOT}")
    samba.add_group("Outer", samba.add_group("Inner", person))
    in_chain = f"(memberOf:1.2.840.113556.1.4.1941:={samba.group_dn('Outer')})"
    keys = samba.settings(filter=in_chain, user="HEADOFFICE\\ferry")
    del keys["base"]
    company.configure(ldap=keys)
    for name in ("HEADOFFICE\\E1001", "feng.li@mail.example", "e1001@corp.example"):
        me = company.sign_in(name).me
        assert (me["name"], {"Domain Users", "Everyone, really"} < {*me["groups"]}) == ("e1001", True)
    samba.modify(person, "replace", "pwdLastSet", "0")
    assert "must be changed" in message(company.try_password("e1001")[1])
    assert company.try_password("e1001", "wrong")[1].status_code == 401
    assert company.sync().json()["changed"] == []


def test_what_only_openldap_has(company, slapd):
    person = slapd.add("chen")
    slapd.change(slapd.group_dn("posix"), ("objectClass", "posixGroup"), ("gidNumber", "5"), ("memberUid", "chen"))
    slapd.change(slapd.group_dn("unique"), ("objectClass", "groupOfUniqueNames"), ("uniqueMember", person))
    slapd.modify(person, "add", "departmentNumber", "财务部")
    company.configure(ldap=slapd.settings(group_attribute="departmentNumber", user_groups=["财务部"]))
    assert company.sign_in("chen").me["groups"] == ["posix", "unique", "财务部"]
    assert company.findings()["ldap groups"][0] == "ok"
    slapd.modify(person, "replace", "pwdAccountLockedTime", "20260101000000Z")
    assert company.sync().json()["changed"] == []
    slapd.modify(person, "replace", "pwdEndTime", "20200101000000Z")
    assert company.sync().json()["changed"] == ["chen"]


def test_the_proxy_and_the_provider_may_name_the_directorys_people(company, slapd, provider):
    slapd.add_group("Both", slapd.add("zheng"))
    oidc = provider.register(f"{company.live.address.rstrip('/')}/") | {"in_ldap": True}
    company.configure(ldap=slapd.settings(), oidc=oidc, service={"user_header": "X-User"})
    proxied = company.live.browser(headers={"X-User": "zheng@CORP.EXAMPLE"})
    provider.describe("7", preferred_username="zheng")
    for me in (proxied.get("/api/session").json(), company.through(provider, "7")[1].json()):
        assert (me["name"], me["source"], me["groups"]) == ("zheng", "ldap", ["Both"])
    assert company.live.browser(headers={"X-User": "stranger"}).get("/api/session").status_code == 403

    company.configure(ldap=slapd.settings(url=f"ldaps://127.0.0.1:{free_port()}"), service={"user_header": "X-User"})
    assert company.live.browser(headers={"X-User": "zheng"}).get("/api/keys").status_code == 200
    company.configure(ldap=slapd.settings(), service={"user_header": "X-User"})
    slapd.disable("zheng")
    company.sync()
    assert proxied.get("/api/keys").status_code == 403
