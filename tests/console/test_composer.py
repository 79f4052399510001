import re

from playwright.sync_api import expect

GIVE_A_FILE = """(box, [type, name]) => {
  const data = new DataTransfer();
  data.items.add(new File(["content"], name));
  const options = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
  box.dispatchEvent(type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options));
}"""


def test_enter_sends_but_not_while_an_input_method_composes(colleague, model):
    model.say("你好！")
    input_method = colleague.context.new_cdp_session(colleague.page)
    expect(colleague.box).to_be_focused()
    input_method.send("Input.imeSetComposition", {"text": "nihao", "selectionStart": 5, "selectionEnd": 5})
    input_method.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    input_method.send("Input.insertText", {"text": "你好"})
    colleague.page.keyboard.press("Shift+Enter")
    colleague.page.keyboard.type("Ferry\n")
    expect(colleague.answer).to_contain_text("你好！")
    assert colleague.page.locator(".asked").all_inner_texts() == ["你好\nFerry"]
    expect(colleague.box).to_have_value("")
    expect(colleague.box).to_be_focused()


def test_slash_picks_a_skill_or_a_prompt(colleague):
    colleague.box.fill("/")
    options = colleague.page.get_by_role("listbox").get_by_role("option")
    expect(options.last).to_contain_text("minutes")
    colleague.box.press("ArrowUp")
    expect(options.last).to_have_attribute("aria-selected", "true")
    colleague.box.press("Escape")
    expect(options).to_have_count(0)

    colleague.box.fill("/sales")
    expect(options.first).to_contain_text("sales-analysis")
    colleague.box.press("Enter")
    expect(colleague.box).to_have_value("/sales-analysis ")

    colleague.box.fill("、minutes")
    options.filter(has_text="Writes up a meeting").click()
    colleague.field("meeting").fill("the board")
    colleague.button("Insert").click()
    expect(colleague.box).to_have_value("Write the minutes of the board.")
    expect(colleague.box).to_be_focused()


def test_files_are_dropped_pasted_and_removed(colleague, model):
    model.say("Got them.")
    colleague.box.evaluate(GIVE_A_FILE, ["dragover", "dropped.txt"])
    expect(colleague.page.get_by_text("Drop files to attach them")).to_be_visible()
    colleague.box.evaluate(GIVE_A_FILE, ["drop", "dropped.txt"])
    colleague.box.evaluate(GIVE_A_FILE, ["paste", "pasted.txt"])
    colleague.box.evaluate(GIVE_A_FILE, ["paste", "image.png"])
    expect(colleague.page.locator(".composer .chip")).to_have_text(
        ["dropped.txt", "pasted.txt", re.compile(r"-\d+.png")]
    )
    colleague.page.get_by_role("button", name="Remove pasted-").click()
    colleague.ask("")
    expect(colleague.page.locator(".asked .chip")).to_have_text(["dropped.txt", "pasted.txt"])


def test_a_file_over_the_limit_is_refused_before_it_is_sent(colleague):
    colleague.choose(colleague.button("Attach files"), "big.zip", bytes(3 * 2**19))
    expect(colleague.page.get_by_role("alert")).to_have_text("big.zip is over the limit for one file, 1 MB.")
    colleague.box.fill("Unpack it")
    expect(colleague.button("Send")).to_be_disabled()
    colleague.button("Remove big.zip").click()
    expect(colleague.button("Send")).to_be_enabled()


def test_a_conversation_keeps_the_model_that_was_picked(colleague, model):
    model.say("Hello.")
    picker = colleague.page.get_by_role("combobox", name="Model")
    expect(picker.locator("option")).to_have_text(["Default model", "qwen"])
    picker.select_option("qwen")
    colleague.ask("Hi")
    colleague.page.reload()
    expect(colleague.answer).to_contain_text("Hello.")
    expect(picker).to_have_value("qwen")
