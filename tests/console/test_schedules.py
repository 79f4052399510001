"""Schedules, memory, stored passwords and approving for a task, as a colleague uses them."""

from playwright.sync_api import expect


def test_a_schedule_is_reviewed_made_run_and_its_wait_is_seen_from_any_page(colleague, model):
    page = colleague.page
    colleague.link("Schedules").click()
    colleague.button("New schedule").click()
    colleague.field("What to do").fill("Save the <b>notes</b>")
    colleague.field("Day").select_option(label="Friday")
    colleague.button("Review").click()
    expect(colleague.dialog).to_contain_text("Every Friday at 09:00")
    colleague.button("Back").click()
    expect(colleague.field("What to do")).to_have_value("Save the <b>notes</b>")
    colleague.button("Review").dblclick()
    expect(colleague.dialog).to_contain_text("Anything else waits")
    assert colleague.api("GET", "schedules") == []
    colleague.button("Make the schedule").dblclick()
    expect(page.locator(".schedule")).to_contain_text("Save the <b>notes</b>")

    model.call("mcp_notes__save", name="a.md", text="a").call("mcp_notes__save", name="b.md", text="b").say("Saved.")
    colleague.button("Run now").dblclick()
    expect(page.locator(".effect")).to_have_text("Use notes: save")
    expect(page.locator(".effect + p")).to_have_text("保存一条笔记。")
    expect(page.locator(".places")).to_contain_text("1 to look at")
    colleague.button("Allow for this task").click()
    expect(colleague.answer).to_contain_text("Saved.")
    expect(page.locator(".places")).not_to_contain_text("to look at")

    colleague.link("Schedules").click()
    expect(page.locator(".runs .badge")).to_have_text(["Finished"])
    colleague.button("Pause").click()
    expect(page.locator(".schedule")).to_contain_text("Paused")
    colleague.button("Delete Save the <b>notes</b>").click()
    colleague.button("Delete").click()
    expect(page.locator(".schedule")).to_have_count(0)


def test_memory_is_edited_and_a_password_stored(colleague):
    colleague.open("settings")
    colleague.button("Edit").click()
    colleague.dialog.get_by_role("textbox").fill("I work in sales\n金额用万元")
    colleague.button("Save").click()
    expect(colleague.page.locator(".written")).to_contain_text("金额用万元")

    colleague.button("Store a password").click()
    colleague.field("Address").fill("https://oa.corp.example/login?next=1")
    colleague.field("User name").fill("zhangsan")
    colleague.field("Password").fill("very secret")
    colleague.button("Save").click()
    colleague.button("Delete https://oa.corp.example").click()
    colleague.button("Delete").click()
    expect(colleague.page.get_by_text("No password is stored")).to_be_visible()
