"""A walk through every view. With FERRY_SCREENSHOTS=FOLDER it leaves a picture of each, for a person to look at."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.visitor import PASSWORD

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 720}, "is_mobile": True, "has_touch": True}
SALES = "city,amount,date\n" + "".join(
    f"{city},{(row + 2) * 1375.5 + month * (row % 3) * 410},2026-{month}-{day}\n"
    for row, city in enumerate(["Chengdu", "Hangzhou", "Beijing", "Shenzhen"])
    for month, day in [(10, 10), (11, 12), (11, 30)]
)
THEIRS = ".asked, .markdown, .arguments, .written, .code, .conversations, .picker, .effect + p, h1"
ANSWER = """## Next steps 下一步

1. **Shenzhen** leads, see [the wiki](https://wiki.test) and `orders.csv`.
2. 成都增长最慢。

> Figures are before refunds.

```python
def growth(now, before):  # month on month
    return f"{now / before - 1:.1%} compared with the month before, which is a long line"
```"""


def views(visitor, model):
    """Opens each view in turn, and yields its name."""
    page = visitor.page
    visitor.open()
    page.locator("[name=name]").wait_for()
    yield "sign-in"
    visitor.open(f"setup/{visitor.token}")
    page.locator("[name=repeated]").fill(PASSWORD)
    page.locator("[name=password]").fill(PASSWORD)
    yield "setup"
    page.keyboard.press("Enter")
    page.locator(".suggestions button").first.wait_for()
    visitor.attach("orders.csv", SALES.encode())
    yield "welcome"
    visitor.box.fill("/")
    page.get_by_role("option", name="minutes").wait_for()
    yield "picker"

    model.call("skill_sales-analysis__analyze", file="orders.csv").say("")
    visitor.ask(
        "/sales-analysis 哪个城市卖得最好？" if page.locator("[lang=zh-CN]").count() else "/sales-analysis Top cities?"
    )
    yield "table"
    page.locator(".afterword [aria-pressed]").last.click()
    visitor.dialog.locator("textarea").fill("少了广州")
    yield "rating"
    visitor.dialog.locator(".primary").click()
    page.locator(".asked .edit").click()
    yield "editing"
    page.keyboard.press("Escape")
    page.locator(".afterword .quiet").click()
    page.locator(".context-bar").wait_for()
    yield "trace"
    page.keyboard.press("Escape")
    page.locator(".bar .quiet").click()
    page.locator(".file").wait_for()
    yield "workspace"
    page.locator(".file").click()
    visitor.dialog.locator("table").wait_for()
    yield "preview"
    visitor.dialog.locator("header button").first.click()
    expect(visitor.dialog.locator("table")).to_have_count(0)
    yield "versions"
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")

    model.forget()
    model.call("mcp_time__get_current_time", timezone="Asia/Shanghai")
    model.call("mcp_notes__save", name="summary.md", text="# Sales\nShenzhen leads. 深圳领先。")
    visitor.ask("Save a summary")
    visitor.answer.locator("summary", has_text="Asia/Shanghai").click()
    yield "approval"
    conversation = page.url
    for tab in (
        "health",
        "usage",
        "tools",
        "skills",
        "folders",
        "people",
        "approvals",
        "feedback",
        "schedules",
        "audit",
    ):
        visitor.open(f"admin/{tab}")
        expect(page.locator(".tabs [aria-current=true]")).to_have_attribute("href", f"#/admin/{tab}")
        if tab == "usage":
            page.locator(".chart").wait_for()
        yield tab
        if tab == "health":
            page.locator(".section").last.locator("header .button").click()
            page.locator(".records").scroll_into_view_if_needed()
            yield "checks"
        elif tab == "people":
            page.locator(".records tbody tr", has_text=visitor.name).first.locator("button").nth(1).click()
            visitor.dialog.locator(".ticks").wait_for()
            yield "rights"
    page.goto(conversation)
    hold = model.hold(ANSWER)
    page.locator(".approval .primary").click()
    visitor.answer.locator(".hljs-string").wait_for()
    expect(visitor.answer.locator(".hljs-string")).to_be_in_viewport()
    yield "writing"
    hold.release()

    expect(visitor.answer).to_have_attribute("aria-busy", "false")
    wish = {"cron": "0 9 * * MON", "text": "Sum up last week's orders. 汇总上周订单。", "allow": ["mcp_notes__save"]}
    model.calls(("remember", {"text": "金额用万元"}), ("add_schedule", wish | {"sites": ["https://oa.corp.example"]}))
    visitor.ask("Do this every Monday")
    page.locator(".approval .schedule-facts").scroll_into_view_if_needed()
    yield "cards"
    visitor.api("POST", "schedules", wish | {"text": f"{wish['text']} ({visitor.name})"})
    visitor.api("PUT", "memory", {"text": "I work in sales.\n金额用万元"})
    visitor.api("PUT", "site-passwords", {"site": "https://oa.corp.example", "username": "ann", "password": "secret"})
    visitor.open("schedules")
    page.locator(".schedule").wait_for()
    yield "schedules"
    page.locator(".section header .button").click()
    page.locator(".ticks").wait_for()
    yield "new-schedule"

    visitor.open("api")
    page.locator("summary", has_text="}/messages").click()
    yield "api"
    visitor.open("settings")
    page.locator("select").first.wait_for()
    yield "settings"
    if page.locator(".drawer-button").is_visible():
        page.locator(".drawer-button button").click()
        yield "menu"


@pytest.mark.parametrize(
    ("screen", "locale", "theme"),
    [("desktop", "en-US", "light"), ("phone", "zh-CN", "dark")]
    + [
        pytest.param(*rest, marks=pytest.mark.full)
        for rest in [("desktop", "zh-CN", "dark"), ("phone", "en-US", "light")]
    ],
)
def test_every_view_is_accessible_and_fits_the_screen(visit, model, screen, locale, theme):
    visitor = visit(
        admin=True, signed_in=False, locale=locale, color_scheme=theme, **PHONE if screen == "phone" else DESKTOP
    )
    barriers = []
    for view in views(visitor, model):
        expect(visitor.page.locator(".loading")).to_have_count(0)
        barriers += [f"{view}: {barrier}" for barrier in visitor.barriers()]
        # The reference is for developers, and the rest is what a user, a model or a server wrote.
        if locale == "zh-CN" and view != "api":
            barriers += [f"{view}: English: {text}" for text in visitor.english(but=THEIRS) if "Sum up" not in text]
        if folder := os.environ.get("FERRY_SCREENSHOTS"):
            visitor.page.screenshot(path=Path(folder, f"{screen}-{locale}-{view}.png"))
    assert barriers == []
