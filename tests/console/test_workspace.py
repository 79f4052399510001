import pytest
from playwright.sync_api import expect

from tests.servers.samples import write_pdf

SHEET = "城市;金额\r\n深圳;1,5\r\n"
SCRIPT = '<svg xmlns="http://www.w3.org/2000/svg"><script>document.title = "ran"</script></svg>'


SIZES = {"one.bin": 2 << 20, "small.txt": 5, "two.bin": 3 << 20}


def preview(visitor, name, content):
    visitor.choose(visitor.button("Upload files"), name, content)
    visitor.page.locator(".file", has_text=name).click()
    return visitor.dialog


def test_what_the_agent_made_shows_inline_and_in_the_panel(colleague, model):
    model.call("mcp_notes__photograph").say("Here is the whiteboard.")
    colleague.button("Workspace").click()
    panel = colleague.page.get_by_role("region", name="Workspace")
    expect(panel).to_contain_text("No files yet")
    colleague.ask("Photograph the whiteboard")
    expect(colleague.answer.get_by_role("img")).to_have_js_property("naturalWidth", 320)

    with colleague.page.expect_download() as download:
        panel.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")
    panel.locator(".file").click()
    expect(colleague.dialog.get_by_role("img")).to_have_js_property("naturalWidth", 320)
    colleague.page.keyboard.press("Escape")

    panel.get_by_role("button", name="Delete").click()
    colleague.button("Delete").click()
    expect(panel).to_contain_text("No files yet")


def test_files_are_previewed_and_none_runs(colleague):
    colleague.foresee("400")
    colleague.button("Workspace").click()
    for encoding in ("utf-8-sig", "gbk", "utf-16"):
        expect(preview(colleague, f"{encoding}.csv", SHEET.encode(encoding)).locator("th, td")).to_have_text(
            ["城市", "金额", "深圳", "1,5"]
        )
        colleague.page.keyboard.press("Escape")
    for name, content, shown in [
        ("yuan.txt", "price (金额)".encode("gbk"), "price (金额)"),
        ("names.csv", "Name;Stadt\nMüller;Köln\n".encode("cp1252"), "Müller"),
        ("russian.txt", "Привет, это письмо из Москвы".encode("cp1251"), "an encoding that cannot be read here"),
        ("drawing.svg", SCRIPT.encode(), SCRIPT),
        ("all.zip", b"PK\x03\x04\x00\x00", "No preview for this kind of file"),
        ("book.xlsx", b"cut short", "This file is damaged"),
        ("long.txt", "长文本\n".encode() * 40_000, "This is the start of the file."),
    ]:
        expect(preview(colleague, name, content)).to_contain_text(shown)
        colleague.page.keyboard.press("Escape")


def test_a_report_shows_the_picture_beside_it_and_says_when_one_is_gone(colleague):
    colleague.foresee("404")
    put = """async ([path, text]) => {
      const canvas = Object.assign(document.createElement("canvas"), { width: 7 });
      const body = text ?? (await new Promise((resolve) => canvas.toBlob(resolve)));
      await fetch(`api/files/${path}`, { method: "PUT", headers: { "X-Requested-With": "ferry" }, body });
    }"""
    colleague.page.evaluate(put, ["may/charts/a.png", None])
    colleague.page.evaluate(put, ["may/text/report.md", "![Sales](../charts/a.png) ![Gone](gone.png)"])
    colleague.button("Workspace").click()
    colleague.page.locator(".file", has_text="report.md").click()
    expect(colleague.dialog.get_by_role("img", name="Sales")).to_have_js_property("naturalWidth", 7)
    colleague.button("gone.png").click()
    expect(colleague.dialog).to_contain_text("This file is no longer kept")


def test_each_refused_upload_is_named(colleague):
    colleague.button("Workspace").click()
    files = [{"name": name, "mimeType": "text/plain", "buffer": b"x" * size} for name, size in SIZES.items()]
    with colleague.page.expect_file_chooser() as chooser:
        colleague.button("Upload files").click()
    chooser.value.set_files(files)
    expect(colleague.page.locator(".file strong")).to_have_text(["small.txt"])
    expect(colleague.page.get_by_role("alert")).to_contain_text(["one.bin is over", "two.bin is over"])


def test_a_document_is_previewed_as_pictures_of_its_pages(colleague, tmp_path):
    write_pdf(tmp_path / "terms.pdf", [["A page."]] * 9)
    colleague.button("Workspace").click()
    dialog = preview(colleague, "terms.pdf", (tmp_path / "terms.pdf").read_bytes())
    expect(dialog.get_by_role("img", name="Page 1 of 9")).to_have_js_property("naturalHeight", 1600)
    colleague.button("Show more pages").click()
    expect(dialog.locator("figure")).to_have_count(9)
    expect(colleague.button("Show more pages")).to_have_count(0)


@pytest.mark.parametrize("address", ["/workspace/%E6%8A%A5%E5%91%8A.md", "报告.md"])
def test_a_link_to_a_file_opens_its_preview(colleague, model, address):
    model.say(f"Read [the report]({address}).")
    colleague.attach("报告.md", "# 第三季度".encode())
    colleague.ask("Where is it?")
    colleague.button("the report").click()
    expect(colleague.dialog.get_by_role("heading", level=1)).to_have_text("第三季度")


def test_each_message_opens_the_file_that_it_was_sent_with(colleague, model):
    for text in ("first", "second"):
        model.say(f"See [the {text}](notes.txt).")
        colleague.attach("notes.txt", text.encode())
        colleague.ask("Read this")
    earlier = "This is an earlier version."
    for opener, text in (
        (colleague.page.locator(".asked .chip").first, "first"),
        (colleague.button("the first"), "first"),
        (colleague.page.locator(".asked .chip").last, "second"),
    ):
        opener.click()
        expect(colleague.dialog.locator(".preview code")).to_have_text(text)
        expect(colleague.dialog.get_by_text(earlier)).to_have_count(int(text == "first"))
        colleague.page.keyboard.press("Escape")


def test_a_replaced_and_deleted_file_is_restored(colleague):
    colleague.button("Workspace").click()
    panel = colleague.page.get_by_role("region", name="Workspace")
    for content in (b"first", b"second!"):
        colleague.choose(colleague.button("Upload files"), "notes.txt", content)
        expect(panel.locator(".file")).to_contain_text(f"{len(content)} B")
    colleague.button("Delete notes.txt").click()
    colleague.button("Delete").click()
    panel.get_by_text("Deleted files").click()
    expect(panel).to_contain_text("No files yet")
    colleague.button("Versions of notes.txt").click()
    colleague.dialog.get_by_role("button", name="Restore").nth(1).dblclick(delay=100)
    expect(colleague.dialog.locator("li small")).to_have_text(["5 B", "7 B", "5 B"])
    assert colleague.barriers() == []
    colleague.page.keyboard.press("Escape")
    expect(panel.get_by_text("Deleted files")).to_have_count(0)
    expect(panel.locator(".file")).to_contain_text("5 B")


def test_deleting_for_good_spares_a_folder_of_that_name_and_an_old_message_says_so(colleague, model):
    colleague.foresee("404")
    model.say("Read.")
    colleague.attach("report", b"old")
    colleague.ask("Read this")
    colleague.button("Workspace").click()
    panel = colleague.page.get_by_role("region", name="Workspace")
    colleague.button("Delete report").click()
    colleague.button("Delete").click()
    panel.get_by_text("Deleted files").click()
    colleague.api("PUT", "files/report/q1.txt", {"live": True})
    colleague.button("Delete report for good").click()
    colleague.button("Delete").click()
    expect(panel.get_by_text("Deleted files")).to_have_count(0)
    assert [file["path"] for file in colleague.api("GET", "files")] == ["report/q1.txt"]
    colleague.page.locator(".asked .chip").click()
    expect(colleague.dialog).to_contain_text("This file is no longer kept")
    expect(colleague.dialog.get_by_text("Try again")).to_have_count(0)
