"""Editing, answering again, rating and exporting, and the trace of one answer."""

import json
from pathlib import Path

from playwright.sync_api import expect


def said(request):
    return json.dumps(request["messages"][1:], ensure_ascii=False)


def saved(visitor, button):
    with visitor.page.expect_download() as download:
        visitor.button(button).click()
    return download.value.suggested_filename, Path(download.value.path()).read_text()


def test_trying_again_and_again_leaves_one_question(colleague, model):
    model.fail(400)
    colleague.ask("Count the chairs")
    for tries in range(2, 8):
        model.say("Nine.") if tries == 7 else model.fail(400, f"try {tries}")
        failed = colleague.answer.element_handle()
        colleague.button("Try again").dblclick()
        failed.wait_for_element_state("hidden")
    expect(colleague.answer).to_contain_text("Nine.")
    assert said(model.requests[-1]).count("Count the chairs") == 1
    assert colleague.page.locator(".transcript").inner_text().count("Count the chairs") == 1


def test_an_edited_message_replaces_what_followed_and_the_old_answers_can_still_be_read(colleague, model):
    model.say("Paris.").say("Two million.").say("Rome.")
    colleague.ask("Capital of France?")
    colleague.ask("Its population?")
    colleague.button("Edit and send again").first.click()
    colleague.field("Your message").fill("Capital of Italy?")
    colleague.page.reload()
    colleague.field("Your message").press("Enter")
    expect(colleague.answer).to_contain_text("Rome.")
    expect(colleague.page.locator(".asked")).to_have_text(["Capital of Italy?"])
    expect(colleague.page.locator("h1")).to_have_text("Capital of Italy?")
    assert not any(old in said(model.requests[-1]) for old in ("France", "Paris", "population"))

    model.say("It is Rome.")
    colleague.button("Answer again").click()
    expect(colleague.answer).to_contain_text("It is Rome.")
    assert "Rome" not in said(model.requests[-1])
    colleague.page.get_by_text("Earlier versions").click()
    expect(colleague.page.locator(".answer .markdown")).to_have_text(["Paris.", "Two million.", "Rome.", "It is Rome."])


def test_answering_again_says_that_what_was_done_stays_done(colleague, model):
    model.call("mcp_notes__save", name="a.md", text="one").say("Saved.").say("Nothing to save.")
    colleague.ask("Save it")
    colleague.button("Approve").click()
    colleague.button("Answer again").click()
    expect(colleague.answer).to_contain_text("What the earlier answer did is not undone.")
    expect(colleague.answer).to_contain_text("Nothing to save.")


def test_a_bad_answer_is_listed_for_admins_until_its_mark_is_taken_back(colleague, admin, model):
    admin.open("admin/feedback")
    model.say("It is 41.")
    colleague.ask("Six times seven?")
    colleague.button("Good answer").click()
    expect(colleague.button("Good answer")).to_have_attribute("aria-pressed", "true")
    colleague.button("Bad answer").click()
    colleague.dialog.get_by_role("textbox").fill("<b>It is 42</b>")
    colleague.button("Tell the admins").click()
    card = admin.page.get_by_role("group", name=colleague.name, exact=True)
    expect(card.locator("dd")).to_have_text(["<b>It is 42</b>", "Six times seven?", "It is 41.", "scripted"])
    colleague.foresee("403")
    assert colleague.api("GET", "ratings")["error"]["type"] == "forbidden"
    colleague.page.reload()
    expect(colleague.button("Bad answer")).to_have_attribute("aria-pressed", "true")
    colleague.button("Bad answer").click()
    expect(card).to_have_count(0)


def test_an_export_has_what_is_on_the_page_in_the_readers_language(visit, model):
    clerk = visit(locale="zh-CN")
    model.say("**三把**").fail(400)
    clerk.attach("清单.txt", b"chairs")
    clerk.ask("# 有几把```椅子")
    clerk.ask("桌子呢")
    name, text = saved(clerk, "导出对话")
    assert name.endswith("椅子.md")
    assert "````text\n# 有几把```椅子\n````\n\n附件：清单.txt\n\n## Ferry\n\n**三把**" in text
    assert text.endswith("> 模型暂时无法回答。请稍后再试；如果一直如此，请告知管理员。\n")


def test_a_trace_has_what_was_sent_for_that_answer_even_if_it_failed_or_was_stopped(colleague, model):
    model.say("One.").fail(400)
    colleague.ask("The first")
    colleague.ask("The second")
    model.hold("Thr")
    colleague.say("The third")
    expect(colleague.answer).to_contain_text("Thr")
    colleague.button("Stop").click()
    expect(colleague.answer).to_have_attribute("aria-busy", "false")
    for place, asked in ((1, "The second"), (2, "The third")):
        sent = model.requests[place - 3]
        colleague.button("Why did it do that?").nth(place).click()
        panel = colleague.page.get_by_role("region", name="Trace")
        expect(panel.locator(".timeline li").first).to_contain_text(asked)
        expect(panel).to_contain_text(f"Tools in the prompt: {len(sent['tools'])}")
        panel.get_by_text("Model asked").click()
        expect(panel.locator(".folded pre").last).to_contain_text(asked)
        trace = json.loads(saved(colleague, "Download the trace")[1])
        assert [event["text"] for event in trace["events"] if event["type"] == "user"] == [asked]
        assert [json.loads(each["detail"]["sent"]) for each in trace["entries"] if each["kind"] == "prompt"] == [sent]


def test_an_edit_outlasts_a_new_answer_and_a_file_that_has_changed_since_is_said(colleague, model):
    model.say("Old.").call("mcp_notes__save", name="a.md", text="x")
    colleague.attach("a.txt", b"old")
    colleague.ask("Read it")
    colleague.attach("a.txt", b"new")
    colleague.button("Good answer").dblclick(delay=60)
    expect(colleague.button("Good answer")).to_have_attribute("aria-pressed", "true")
    colleague.button("Edit and send again").click()
    colleague.field("Your message").fill("Half a rewrite")
    colleague.button("Answer again").click()
    expect(colleague.answer).to_contain_text("These have changed: a.txt")
    expect(colleague.field("Your message")).to_have_value("Half a rewrite")
    expect(colleague.page.locator(".editor")).to_contain_text("Sending this message rejects it.")
