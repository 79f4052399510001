"""What is on the page is what the service holds, also when someone else changes it."""

import io
import re
import zipfile

from playwright.sync_api import expect

from tests.console.visitor import PASSWORD

PHONE = {"viewport": {"width": 375, "height": 720}, "is_mobile": True, "has_touch": True}


def skill_zip(name, description):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(f"{name}/SKILL.md", f"---\nname: {name}\ndescription: {description}\n---\nDo it.\n")
    return content.getvalue()


def test_a_second_tab_follows_the_first(colleague, model):
    model.say("One.").say("Two.")
    colleague.ask("Begin")
    other = colleague.context.new_page()
    other.goto(colleague.page.url)
    colleague.ask("Go on")
    expect(other.locator(".answer").last).to_contain_text("Two.")
    path = f"conversations/{colleague.page.url.rpartition('/')[2]}"
    colleague.api("PATCH", path, {"title": "Renamed"})
    expect(other.get_by_role("link", name="Renamed")).to_be_visible()


def test_a_card_appears_in_the_admins_list_and_stays_in_its_place_with_its_verdict(colleague, admin, model):
    admin.open("admin/approvals")
    expect(admin.page.locator(".section .empty, .approval").first).to_be_visible()
    model.call("mcp_notes__save", name="mine.md", text="x").say("Not saved.")
    colleague.ask("Save")
    card = admin.page.locator(".approval", has_text=f"For {colleague.name},")
    expect(card).to_be_visible()
    before = card.bounding_box()

    reason = colleague.field("Reason, if you reject")
    reason.fill("Wrong name")
    expect(colleague.button("Reject")).to_have_attribute("aria-disabled", "false")
    reason.press("Enter")
    for shown in (card, colleague.page.locator(".approval")):
        expect(shown.get_by_role("status")).to_have_text(f"Rejected by {colleague.name} Wrong name")
    assert card.bounding_box() == before
    expect(colleague.page.locator(".approval")).to_be_focused()


def test_a_message_that_would_reject_a_call_is_warned_of_and_the_task_can_be_stopped(colleague, model):
    model.call("mcp_notes__save", name="a.md", text="x")
    colleague.ask("Save")
    colleague.box.fill("Also")
    expect(colleague.page.get_by_text("Sending this message rejects it.")).to_be_visible()
    colleague.button("Stop").click()
    expect(colleague.answer).to_contain_text(f"Stopped by {colleague.name}.")
    expect(colleague.page.get_by_text("Sending this message rejects it.")).to_have_count(0)
    expect(colleague.box).to_have_value("Also")


def test_an_admins_stop_is_found_in_the_audit_log_under_either_name(colleague, admin, model):
    model.call("mcp_notes__save", name="a.md", text="x")
    colleague.ask("Save")
    admin.page.goto(colleague.page.url)
    admin.button("Stop").click()
    expect(colleague.answer).to_contain_text(f"Rejected by {admin.name}")
    admin.page.evaluate(
        "(id) => fetch(`api/conversations/${id}`, { method: 'DELETE', headers: { 'X-Requested-With': 'ferry' } })",
        colleague.page.url.rpartition("/")[2],
    )
    admin.open("admin/audit")
    admin.field("User").fill(colleague.name.upper())
    for action in ("Decision", "Task stopped", "Conversation deleted"):
        row = admin.page.get_by_role("row").filter(has_text=re.compile(rf"{admin.name}{action}.*{colleague.name}\D"))
        expect(row).to_have_count(1)
    colleague.foresee("404")
    expect(colleague.page.get_by_text("This conversation was deleted")).to_be_visible()


def test_an_admin_is_led_to_no_file_of_their_own_from_anothers_conversation(colleague, admin, model):
    admin.attach("pay.txt", b"the admin's")
    colleague.attach("pay.txt", b"the colleague's")
    model.say("See [the pay](pay.txt) and ![it](/workspace/pay.txt).")
    colleague.ask("Look")
    admin.page.goto(colleague.page.url)
    expect(admin.answer).to_contain_text("See the pay")
    expect(admin.page.locator(".asked .chip")).to_have_text("pay.txt")
    expect(admin.page.locator(".asked button, .markdown :is(a, button)")).to_have_count(0)


def test_a_skill_is_replaced_only_after_a_question_and_each_change_can_be_undone(admin):
    admin.foresee("409")
    admin.open("admin/skills")
    card = admin.page.get_by_role("group", name="greeting")
    admin.choose(admin.button("Upload a skill"), "greeting.skill", skill_zip("greeting", "The first."))
    expect(card).to_contain_text("The first.")
    admin.choose(admin.button("Upload a skill"), "other.zip", skill_zip("greeting", "The second."))
    expect(admin.dialog).to_contain_text("The site has a skill greeting already.")
    expect(card).to_contain_text("The first.")
    for button, confirm, shown in [
        (None, "Replace", "The second."),
        ("Restore the previous version", "Restore", "The first."),
        ("Remove", "Remove", "Removed"),
        ("Restore", "Restore", "The first."),
        ("Remove", "Remove", "Removed"),
    ]:
        if button:
            card.get_by_role("button", name=button, exact=True).click()
        admin.dialog.get_by_role("button", name=confirm, exact=True).click()
        expect(card).to_contain_text(shown)
    assert "greeting" not in [skill["name"] for skill in admin.api("GET", "skills")]


def test_what_is_limited_to_a_group_is_listed_for_an_admin_with_that_group(admin, colleague):
    admin.open("admin/skills")
    expect(admin.page.get_by_role("group", name="weekly-report")).to_contain_text("Only for finance")
    admin.open("admin/tools")
    expect(admin.page.get_by_role("row", name="skill_weekly-report__read_file")).to_contain_text("Only for finance")
    assert "weekly-report" not in str([colleague.api("GET", f"{kind}?all=true") for kind in ("skills", "tools")])


def test_a_form_sends_only_what_was_changed_and_a_group_is_spelt_as_in_the_settings(admin, visit):
    other = visit(admin=True)
    admin.open("admin/people")
    admin.button(f"Edit {other.name}").click()
    expect(admin.dialog.get_by_role("checkbox", name="finance skills.weekly-report")).to_be_visible()
    admin.api("PATCH", f"users/{other.name}", {"admin": False, "groups": ["audit"]})
    admin.field("New groups").fill("Finance，sails")
    expect(admin.dialog).to_contain_text("The settings give nothing to sails yet.")
    admin.button("Save").click()
    expect(admin.page.get_by_role("row", name=f"{other.name} audit, finance, sails")).to_be_visible()
    expect(other.link("Administration")).to_have_count(0)

    admin.button(f"Edit {admin.name}").click()
    admin.dialog.get_by_label("Admin").uncheck()
    expect(admin.dialog).to_contain_text("This is your own account.")


def test_a_link_names_its_account_is_checked_first_and_other_tabs_learn_who_is_signed_in(colleague, visit):
    newcomer = visit(signed_in=False)
    colleague.foresee("403")
    tab = colleague.context.new_page()
    tab.goto(f"{colleague.address}#/setup/{newcomer.token}")
    expect(tab.get_by_label("User name")).to_have_value(newcomer.name)
    expect(tab.get_by_role("status")).to_contain_text(f"signed in as {colleague.name}")
    for field in ("password", "repeated"):
        tab.locator(f"[name={field}]").fill(PASSWORD)
    tab.keyboard.press("Enter")
    expect(colleague.page.locator(".places")).to_contain_text(newcomer.name)
    colleague.open(f"setup/{newcomer.token}")
    expect(colleague.page.get_by_role("alert")).to_contain_text("This link was used or has expired.")
    expect(colleague.page.locator("input")).to_have_count(0)


def test_skills_and_their_scripts_speak_the_users_language(visit, model):
    clerk = visit(locale="zh-CN")
    clerk.attach("订单.csv", "城市,金额,日期\n成都,5,2026-01-02\n成都,7,2026-02-02\n西安,,2026-02-03\n".encode())
    clerk.box.press_sequentially("／销售")
    expect(clerk.page.locator(".picker li")).to_have_text(re.compile(r"^\s*销售分析\s*分析销售数据"))
    clerk.box.press("Enter")
    model.call("skill_sales-analysis__analyze", file="订单.csv").say("")
    clerk.ask(clerk.box.input_value())
    expect(clerk.answer.locator("th")).to_have_text(["城市", "订单数", "销售额"])
    expect(clerk.answer.locator("summary").last).to_contain_text(re.compile(r"分析销售数据\s*订单.csv"))
    assert not re.search("[a-z]{2}", clerk.answer.locator(".markdown").inner_text())


def test_the_focus_stays_in_the_list_after_a_rename_and_a_deletion_by_keyboard(colleague):
    for title in ("Older", "Newer"):
        colleague.api("POST", "conversations", {"title": title})
    colleague.link("Newer").focus()
    for key in ("Tab", "Enter", "N", "Enter"):
        colleague.page.keyboard.press(key)
        if key == "Enter":
            colleague.page.wait_for_function("new Promise(requestAnimationFrame)")
    expect(colleague.button("Rename N")).to_be_focused()
    colleague.page.keyboard.press("Tab")
    colleague.page.keyboard.press("Enter")
    colleague.dialog.get_by_role("button", name="Delete", exact=True).press("Enter")
    expect(colleague.link("Older")).to_be_focused()


def test_on_a_phone_every_conversation_and_a_user_with_a_long_name_can_be_changed(visit):
    admin, name = visit(admin=True, **PHONE), "w" * 60
    admin.api("POST", "conversations", {"title": "Not open"})
    admin.api("POST", "users", {"name": name})
    admin.button("Open the menu").tap()
    admin.button("Rename Not open").tap()
    expect(admin.field("Title")).to_have_value("Not open")
    admin.page.reload()
    admin.open("admin/people")
    admin.button(f"Edit {name}").tap()
    expect(admin.button("Save")).to_be_in_viewport(ratio=1)
    assert admin.barriers() == []
