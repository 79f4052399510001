"""Signing in with a real browser, and the pages on which an admin sees the company's people."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.console.browser import HOST, chromium
from tests.console.visitor import Visitor
from tests.directory.company import company_in
from tests.directory.servers import PASSWORD

SOON = {"timeout": 20_000}


@pytest.fixture(scope="module")
def browser(image, tmp_path_factory):
    with chromium(image, tmp_path_factory.mktemp("chromium"), also="127.0.0.1") as running:
        yield running


@pytest.fixture
def company(tmp_path, image):
    with company_in(tmp_path / "site", image, 'root_path = "/office/ferry"') as running:
        yield running


@pytest.fixture
def visit(browser, company):
    visitors = []

    def new(**options):
        visitors.append(Visitor(browser, console_of(company), "", **options))
        visitors[-1].context.set_default_timeout(SOON["timeout"])
        return visitors[-1]

    yield new
    for visitor in visitors:
        visitor.context.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []


def console_of(company):
    return f"http://{HOST}:{urlsplit(company.live.address).port}/office/ferry/"


@pytest.mark.full
def test_a_chinese_name_signs_in_and_is_signed_out_once_disabled(company, ldap, visit):
    ldap.add_group("市场 部", ldap.add("欧阳娜", "欧阳娜 <b>市场</b>"))
    company.configure(ldap=ldap.settings())
    visitor = visit(locale="zh-CN")
    visitor.foresee("401")
    visitor.open("settings")
    expect(visitor.page.get_by_text("请使用公司账号的用户名和密码。")).to_be_visible(**SOON)
    for password in ("wrong", PASSWORD):
        visitor.field("用户名").fill("CORP\\欧阳娜")
        visitor.field("密码").fill(password)
        visitor.page.keyboard.press("Enter")
        if password != PASSWORD:
            expect(visitor.page.get_by_role("alert")).to_contain_text("密码", **SOON)
    expect(visitor.page.get_by_role("main")).to_contain_text("欧阳娜 <b>市场</b> (欧阳娜)", **SOON)
    expect(visitor.button("修改密码")).to_have_count(0)
    assert "市场 部" in visitor.api("GET", "session")["groups"]

    ldap.disable("欧阳娜")
    company.sync()
    expect(visitor.field("用户名")).to_be_visible(**SOON)


def test_the_provider_brings_a_chinese_name_back_to_the_page_that_was_asked_for(company, provider, visit):
    console = console_of(company)
    company.configure(oidc=provider.register(console) | {"label": "统一认证"}, service={"public_url": console})
    provider.describe("1", preferred_username="司马光", name="司马光（研发）")
    visitor = visit(ignore_https_errors=True)
    visitor.may_leave_for(provider.issuer)
    visitor.open("settings")
    expect(visitor.button("Sign in with 统一认证")).to_be_visible(**SOON)
    assert visitor.barriers() == []
    visitor.button("Sign in with 统一认证").click()
    visitor.page.get_by_placeholder("sub").fill("1")
    visitor.button("Authorize").click()
    expect(visitor.page.get_by_text("Signed in as 司马光（研发） (司马光).")).to_be_visible(**SOON)
    assert visitor.page.url == f"{console}#/settings"

    visitor.button("Sign out").click()
    visitor.button("Sign in with 统一认证").click()
    visitor.button("Deny").click()
    expect(visitor.page.get_by_role("alert")).to_contain_text("access_denied", **SOON)
    visitor.page.get_by_text("Sign in with a password").click()
    expect(visitor.field("Password")).to_be_visible(**SOON)


@pytest.mark.full
def test_an_admin_hands_a_user_over_suspends_them_and_makes_a_limited_key(company, slapd, visit):
    slapd.add_group("Audit", slapd.add("zhuge", "诸葛亮"))
    company.configure(ldap=slapd.settings())
    name = company.live.person().name
    admin = visit()
    admin.use_token(company.live.person(admin=True).token)
    admin.open("admin/people")
    row = admin.page.get_by_role("table", name="Users").get_by_role("row").filter(has_text=name)

    admin.button(f"Change how {name} signs in").click()
    admin.field("Signs in with").select_option("ldap")
    admin.field("Name in the directory").fill("zhuge")
    admin.button("Save").click()
    expect(row).to_contain_text("诸葛亮 · zhuge", **SOON)
    expect(admin.button(f"Password link for {name}")).to_have_count(0)

    admin.button(f"Edit {name}").click()
    expect(admin.dialog).to_contain_text("Groups, from the directory: Audit")
    admin.field("Suspended: no access, and nothing is deleted").check()
    admin.button("Save").click()
    expect(row).to_contain_text("Suspended", **SOON)
    admin.button("Check the directory").click()
    expect(admin.dialog).to_contain_text("Checked: 1. Changed: 0.", **SOON)
    admin.page.keyboard.press("Escape")

    admin.button("New key").click()
    admin.field("User name").fill(name)
    admin.field("Expires").select_option("30")
    admin.field("Models only: no agent, tools or files").check()
    admin.button("Create").click()
    expect(admin.dialog).to_contain_text("Your new key", **SOON)
    key = company.root.get("/api/keys", params={"all": True}).json()[-1]
    assert (key["user"], key["gateway_only"], round((key["expires"] - key["created"]) / 86_400)) == (name, True, 30)
    admin.page.keyboard.press("Escape")
    assert admin.barriers() == []
