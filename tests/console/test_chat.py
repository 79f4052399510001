import re

from playwright.sync_api import expect

SALES = "城市,金额,日期\n深圳,1200.50,2026-10-03\n北京,800,2026-10-09\n深圳,2000,2026-11-02\n北京,900,2026-11-20\n"


def test_a_sales_file_becomes_a_table_with_its_steps_and_its_trace(colleague, model):
    model.call("skill_sales-analysis__analyze", file="十月 销售#1.csv").say("Shenzhen leads.")
    colleague.attach("十月 销售#1.csv", SALES.encode("gbk"))
    colleague.ask("/sales-analysis Which city sold the most?")

    expect(colleague.answer.get_by_role("row", name="深圳").first).to_contain_text("3200.50")
    skill, call = colleague.answer.locator("details").all()
    expect(skill.locator("summary")).to_contain_text("Sales analysis")
    expect(call.locator("summary")).to_have_text(re.compile(r"Analyse sales十月 销售#1.csv\s*OK\s*[\d.]+ m?s"))
    expect(call.locator(".arguments")).to_have_count(0)
    call.locator("summary").click()
    expect(call.locator(".arguments")).to_contain_text("十月 销售#1.csv")
    expect(call.locator(".tool-name")).to_have_text("skill_sales-analysis__analyze")
    expect(call.locator("pre")).to_contain_text("| 深圳")

    colleague.button("Why did it do that?").click()
    trace = colleague.page.get_by_role("region", name="Trace")
    expect(trace.locator(".context-bar .part-skills")).to_be_visible()
    expect(trace.locator(".timeline")).to_contain_text(
        re.compile("Message.*Skill activated.*named by the user.*Model asked.*Call started.*Call ended.*Finished", re.S)
    )
    trace.get_by_text("Model asked").first.click()
    expect(trace.locator("pre").last).to_contain_text("Which city sold the most?")
    colleague.page.keyboard.press("Escape")
    expect(trace).to_have_count(0)


def test_one_call_is_approved_and_another_rejected(colleague, model):
    text = "First line\n" + "and more " * 200 + "the end\u202e"
    model.call("mcp_notes__save", name="kept.txt", text=text).call("mcp_notes__save", name="refused.txt", text="no")
    model.say("I kept one note.")
    colleague.ask("Save two notes")
    colleague.page.reload()

    card = colleague.page.get_by_role("group", name="Approval for mcp_notes__save")
    expect(card.locator("dd")).to_have_text(["kept.txt", text.replace("\u202e", "\\u{202e}")])
    assert colleague.api("GET", "files") == []
    colleague.button("Approve").click()
    expect(card).to_contain_text([f"Approved by {colleague.name}", "refused.txt"])
    colleague.field("Reason, if you reject").last.fill("One is enough")
    colleague.button("Reject").click()

    expect(colleague.answer).to_contain_text("I kept one note.")
    expect(colleague.answer.locator("summary .badge")).to_have_text(["OK", "Rejected"])
    assert "One is enough" in model.requests[-1]["messages"][-1]["content"]
    assert [file["path"] for file in colleague.api("GET", "files")] == ["kept.txt"]


def test_a_reload_in_the_middle_of_an_answer_picks_it_up(colleague, model):
    hold = model.hold("The first half,", " and the second.")
    colleague.say("Tell me")
    expect(colleague.answer).to_have_text("The first half,")
    colleague.page.reload()
    expect(colleague.answer).to_have_text("The first half,")
    hold.release()
    expect(colleague.answer.locator(".markdown")).to_have_text("The first half, and the second.")


def test_a_dropped_connection_is_made_again(colleague, model):
    hold = model.hold("The first half,", " and the second.")
    colleague.say("Tell me")
    expect(colleague.answer).to_have_text("The first half,")
    colleague.foresee("ERR_INTERNET_DISCONNECTED")
    colleague.context.set_offline(True)
    colleague.page.evaluate("dispatchEvent(new Event('focus'))")  # Going offline does not cut a stream that is open.
    lost = colleague.page.get_by_text("The connection was lost")
    expect(lost).to_be_visible()
    colleague.context.set_offline(False)
    expect(lost).to_have_count(0)
    expect(colleague.answer).to_have_text("The first half,")
    hold.release()
    expect(colleague.answer.locator(".markdown")).to_have_text("The first half, and the second.")


def test_the_queue_is_shown_and_stopping_frees_the_model(visit, model):
    first, second = visit(), visit()
    hold = model.hold("Once upon a time", " they all went home.")
    model.say("Your turn.")
    first.say("A long story")
    expect(first.answer).to_have_text("Once upon a time")
    second.say("Me too")
    expect(second.page.get_by_role("status")).to_have_text("Waiting for the model: number 1 in the queue")

    first.button("Stop").click()
    expect(first.answer).to_contain_text(re.compile(rf"Once upon a time\s*Stopped by {first.name}\."))
    assert hold.hung_up.wait(30)
    expect(second.answer).to_contain_text("Your turn.")


def test_a_failure_says_why_and_can_be_tried_again(colleague, model):
    model.say("").say("Second time lucky.")
    colleague.ask("Hello")
    expect(colleague.answer.get_by_role("alert")).to_contain_text("empty reply")
    colleague.button("Try again").click()
    expect(colleague.answer).to_contain_text("Second time lucky.")


def test_a_growing_answer_is_followed_until_the_reader_scrolls_up(colleague, model):
    hold = model.hold("Line\n\n" * 60 + "Middle", "\n\nLine" * 60 + "\n\nEnd")
    colleague.say("Go on and on")
    expect(colleague.answer.get_by_text("Middle")).to_be_in_viewport()
    colleague.page.get_by_role("log").press("Home")
    expect(colleague.page.locator(".asked")).to_be_in_viewport()
    hold.release()
    expect(colleague.answer.get_by_text("End")).to_be_attached()
    expect(colleague.page.locator(".asked")).to_be_in_viewport()
    colleague.button("Go to the latest").click()
    expect(colleague.answer.get_by_text("End")).to_be_in_viewport()


def test_conversations_are_searched_renamed_and_deleted(colleague, model):
    model.say("Take the ferry.").say("预算是一百万。")
    listed = colleague.page.locator(".conversations a")
    colleague.ask("How do I get to the island?")
    colleague.link("New conversation").click()
    expect(colleague.answer).to_have_count(0)
    colleague.ask("明年的计划")
    expect(listed).to_have_text(["明年的计划", "How do I get to the island?"])

    colleague.field("Search conversations").fill("预算")
    expect(listed).to_have_text(["明年的计划"])
    colleague.field("Search conversations").fill("")
    colleague.button("Rename 明年的计划").click()
    colleague.page.keyboard.type("<b>Budget</b>\n")
    expect(colleague.page.get_by_role("heading", level=1)).to_have_text("<b>Budget</b>")

    address = colleague.page.url
    colleague.button("Delete <b>Budget</b>").click()
    colleague.button("Delete").click()
    expect(listed).to_have_text(["How do I get to the island?"])
    colleague.foresee("404")
    colleague.page.goto(address)
    expect(colleague.page.get_by_text("This conversation was deleted")).to_be_visible()


def test_a_message_added_to_a_task_is_marked_until_it_is_read(colleague, model):
    hold = model.hold("Five dollars.")
    model.say("Four euros.")
    colleague.say("How much?")
    expect(colleague.answer).to_contain_text("Five dollars.")
    colleague.say("In euros")
    expect(colleague.answer).to_contain_text(re.compile(r"Five dollars.\s*In euros\s*Not read yet"))
    hold.release()
    expect(colleague.answer).to_contain_text(re.compile(r"Five dollars.\s*In euros\s*Four euros."))
