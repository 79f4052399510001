"""Chinese colleagues behind a company's nginx, while the model, a server and Ferry itself go down and come back."""

import re
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from ferry.release.host.socket import request
from tests.console.network import free_port, listening, nginx
from tests.console.visitor import Visitor
from tests.sites import Site

pytestmark = pytest.mark.full
ROOT = Path(__file__).parents[2]


class Switch:
    """Something that runs while it is on."""

    def __init__(self, start):
        self._start, self._running = start, ExitStack()

    def on(self):
        self.process = self._running.enter_context(self._start())

    def off(self):
        self.process.kill()
        self._running.close()


@pytest.fixture(scope="module")
def company(image, tmp_path_factory):
    ports = {name: free_port() for name in ("model", "tickets", "ferry")}
    site = Site(tmp_path_factory.mktemp("company"), image)
    site.only("time", skills=True)
    site.settings(f"""
        [service]
        port = {ports["ferry"]}
        root_path = "/ferry"
        user_header = "X-Remote-User"
        trusted_proxies = ["127.0.0.1"]
        max_workspace_mb = 1
        [servers.tickets]
        url = "http://127.0.0.1:{ports["tickets"]}/mcp"
        allow = ["*"]
        [[upstreams]]
        url = "http://127.0.0.1:{ports["model"]}/v1"
        model = "qwen"
        tool_calls = "native"
    """)

    def peer(name):
        command = [sys.executable, "-m", "tests.console.peers", name, str(ports[name])]
        return Switch(lambda: listening(command, ports[name], cwd=ROOT))

    parts = {"model": peer("model"), "tickets": peer("tickets"), "ferry": Switch(site.serving)}
    with ExitStack() as stack:
        for part in parts.values():
            part.on()
            stack.callback(part.off)
        manual = (ROOT / "docs/people.md").read_text()
        address = stack.enter_context(nginx(tmp_path_factory.mktemp("nginx"), manual, ports["ferry"]))
        request(site.layout, "POST", "/api/users", {"name": "boss", "admin": True})
        yield SimpleNamespace(address=address, **parts)


@pytest.fixture
def sign_on(browser, company):
    visitors = []

    def new(name):
        visitors.append(visitor := Visitor(browser, company.address, name, locale="zh-CN", ignore_https_errors=True))
        visitor.foresee("Failed to load resource")
        visitor.page.goto(f"{company.address}login?name={name}")
        visitor.open()
        expect(visitor.box).to_be_visible()
        return visitor

    yield new
    for visitor in visitors:
        visitor.context.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []


def health_of(admin, name):
    admin.open("admin/health")
    return admin.page.get_by_role("group", name=name, exact=True)


def test_a_model_that_goes_down_is_told_to_each_as_they_need_it_and_seen_to_come_back(company, sign_on):
    clerk, boss = sign_on("wang"), sign_on("boss")
    clerk.ask("你好")
    card = health_of(boss, "qwen")
    expect(card).to_contain_text("就绪")
    company.model.off()
    expect(card).to_contain_text(re.compile("(失败|无响应).*最近联系.*拒绝了连接"))

    clerk.ask("还在吗")
    expect(clerk.answer.get_by_role("alert").locator("p")).to_have_text(
        "模型暂时无法回答。请稍后再试；如果一直如此，请告知管理员。"
    )
    assert clerk.english() == boss.english() == []
    boss.page.goto(clerk.page.url)
    expect(boss.answer).to_contain_text("请确认它正在运行，并检查 url 中的端口。")
    assert boss.english() == []

    company.model.on()
    expect(health_of(boss, "qwen")).to_contain_text("就绪")
    expect(card).not_to_contain_text("拒绝")
    clerk.button("重试").click()
    expect(clerk.answer).to_contain_text("好的。")
    expect(clerk.page.locator(".asked")).to_have_text(["你好", "还在吗"])


def test_a_server_that_goes_down_is_red_until_it_is_back_and_its_checks_say_the_same(company, sign_on):
    clerk, boss = sign_on("li"), sign_on("boss")
    clerk.ask("有几张工单")
    card = health_of(boss, "tickets")
    expect(card.locator(".badge")).to_have_text("运行中")
    company.tickets.off()
    expect(card).to_contain_text(re.compile("失败.*最近联系.*无法连接"))

    clerk.ask("现在有几张工单")
    clerk.answer.locator("summary").click()
    expect(clerk.answer.locator(".folded")).to_contain_text("无法连接")
    expect(clerk.answer).not_to_contain_text("127.0.0.1")
    boss.button("运行检查").click()
    row = boss.page.get_by_role("row", name="服务器 tickets")
    expect(row).to_contain_text("失败")
    assert clerk.english() == boss.english() == []

    company.tickets.on()
    expect(card.locator(".badge")).to_have_text("运行中")
    expect(card).not_to_contain_text("无法连接")
    boss.button("运行检查").click()
    expect(row).to_contain_text("1 个工具")
    clerk.ask("再查一次工单")
    clerk.answer.locator("summary").click()
    expect(clerk.answer.locator(".folded")).to_contain_text("三张")


def test_the_words_that_were_shown_outlast_a_service_that_is_killed(company, sign_on):
    clerk = sign_on("zhao")
    clerk.say("请慢慢写")
    expect(clerk.answer).to_contain_text("已经写出的前半段")
    clerk.page.wait_for_event("response", lambda response: response.url.endswith("api/session"))
    clerk.page.wait_for_event("response", lambda response: response.url.endswith("api/session"))
    company.ferry.off()
    lost = clerk.page.get_by_text("连接已断开")
    expect(lost).to_be_visible()
    expect(clerk.answer).to_contain_text("已经写出的前半段")
    expect(clerk.page.locator(".activity")).to_have_count(0)
    clerk.box.fill("这句还没发出去")
    assert clerk.english() == []

    company.ferry.on()
    expect(lost).to_have_count(0)
    for _ in ("as it came", "after a reload"):
        expect(clerk.answer).to_contain_text(re.compile("已经写出的前半段.*服务已重启.*好的。", re.DOTALL))
        expect(clerk.box).to_have_value("这句还没发出去")
        assert clerk.english() == []
        clerk.page.reload()


def test_a_quota_and_a_mistyped_name_are_explained_in_chinese_and_the_setting_only_to_an_admin(sign_on):
    clerk, boss = sign_on("qian"), sign_on("boss")
    for visitor in (clerk, boss):
        visitor.choose(visitor.button("添加附件"), "大文件.bin", b"x" * 1_500_000)
        expect(visitor.page.get_by_role("alert")).to_contain_text(re.compile("大文件.bin.*请先删除一些文件"))
        assert ("max_workspace_mb" in visitor.page.get_by_role("alert").inner_text()) == (visitor is boss)
    boss.open("admin/people")
    boss.button("新建密钥").click()
    boss.field("用户名").fill("nobody")
    boss.page.keyboard.press("Enter")
    expect(boss.dialog).to_contain_text("没有用户 'nobody'。请检查拼写")
    assert clerk.english() == boss.english() == []


def test_a_sign_on_that_has_ended_is_said_and_the_draft_waits(company, sign_on):
    clerk = sign_on("sun")
    clerk.attach("说明.txt", "内容".encode())
    clerk.box.fill("写了一半")
    clerk.context.clear_cookies()
    expect(clerk.page.get_by_text("登录已失效")).to_be_visible()
    assert clerk.english() == []
    clerk.button("刷新").click()
    expect(clerk.page).to_have_url(re.compile("/ferry/login"))
    clerk.page.goto(f"{company.address}login?name=sun")
    clerk.open()
    expect(clerk.box).to_have_value("写了一半")
    expect(clerk.page.locator(".composer .chip")).to_have_text("说明.txt")
