from playwright.sync_api import expect

from tests.console.visitor import PASSWORD


def sign_in(visitor, password):
    visitor.field("User name").fill(visitor.name)
    visitor.field("Password").fill(password)
    visitor.page.keyboard.press("Enter")


def choose_password(visitor, password, repeated):
    visitor.field("New password").fill(password)
    visitor.field("Repeat the password").fill(repeated)
    visitor.page.keyboard.press("Enter")


def test_a_link_sets_the_password_once_and_the_password_signs_in(visit):
    visitor = visit(signed_in=False)
    alert = visitor.page.get_by_role("alert")
    visitor.open(f"setup/{visitor.token}")
    assert visitor.page.evaluate("[isSecureContext, typeof navigator.clipboard]") == [False, "undefined"]
    choose_password(visitor, PASSWORD, "something else")
    expect(alert).to_have_text("The two passwords differ.")
    choose_password(visitor, PASSWORD, PASSWORD)
    expect(visitor.box).to_be_focused()
    assert visitor.token not in visitor.page.url

    visitor.open("settings")
    visitor.button("Sign out").click()
    visitor.foresee("401")
    sign_in(visitor, "not the password")
    expect(alert).to_have_text("The name or the password is wrong.")
    sign_in(visitor, PASSWORD)
    expect(visitor.box).to_be_visible()

    visitor.foresee("403")
    visitor.open(f"setup/{visitor.token}")
    expect(alert).to_contain_text("was used")


def test_a_session_that_ends_keeps_the_place_and_what_was_typed(colleague, model):
    model.say("Hello.")
    colleague.ask("Hi")
    colleague.context.clear_cookies()
    colleague.foresee("401")
    colleague.box.fill("A long second thought")
    colleague.box.press("Enter")
    sign_in(colleague, PASSWORD)
    expect(colleague.answer).to_contain_text("Hello.")
    expect(colleague.box).to_have_value("A long second thought")


def test_changing_the_password(colleague):
    colleague.open("settings")
    colleague.button("Change password").click()
    colleague.field("Current password").fill(PASSWORD)
    choose_password(colleague, "一个很长的新密码啊", "一个很长的新密码啊")
    expect(colleague.dialog).to_contain_text("Your password is changed.")
    colleague.page.keyboard.press("Escape")
    colleague.button("Sign out").click()
    sign_in(colleague, "一个很长的新密码啊")
    expect(colleague.box).to_be_visible()


def test_language_and_theme_follow_the_browser_until_they_are_chosen(visit):
    visitor = visit(locale="zh-CN", color_scheme="dark")
    root = visitor.page.locator("html")
    expect(visitor.link("新对话")).to_be_visible()
    expect(root).to_have_attribute("lang", "zh-CN")
    expect(root).to_have_css("color-scheme", "dark")

    visitor.open("settings")
    visitor.field("主题").select_option("light")
    visitor.field("语言").select_option("en")
    expect(visitor.link("New conversation")).to_be_visible()
    visitor.page.reload()
    expect(visitor.link("New conversation")).to_be_visible()
    expect(root).to_have_css("color-scheme", "light")


def test_the_api_reference_lists_every_route(colleague):
    colleague.page.goto(f"{colleague.address}api/docs")
    paths = colleague.api("GET", "openapi.json")["paths"]
    operations = colleague.page.locator(".operation summary")
    expect(operations).to_have_count(sum(map(len, paths.values())))
    colleague.page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    expect(colleague.page.locator("details", has_text="}/messages")).to_contain_text("files?: Array<string>")
