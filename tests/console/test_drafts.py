"""What is being written, and what becomes of it on a wire that fails."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.console.network import Wire


@pytest.fixture
def wired(visit):
    """A colleague, and the wire between them and Ferry."""
    visitor = visit(signed_in=False)
    visitor.foresee("Failed to load resource")
    port = urlsplit(visitor.address).port
    with Wire(port) as wire:
        visitor.address = visitor.address.replace(str(port), str(wire.port))
        visitor.use_token(visitor.token)
        yield visitor, wire
        visitor.page.close()


def test_text_and_files_outlast_a_reload_and_a_look_elsewhere_and_go_together(colleague, model):
    chip = colleague.page.locator(".composer .chip")
    colleague.attach("plan.txt", b"the plan")
    colleague.box.fill("Read this")
    colleague.link("Schedules").click()
    colleague.link("New conversation").click()
    expect(chip).to_have_text("plan.txt")
    colleague.page.reload()
    expect(chip).to_have_text("plan.txt")
    expect(colleague.box).to_have_value("Read this")
    model.say("Done.")
    colleague.box.press("Enter")
    expect(colleague.answer).to_contain_text("Done.")
    assert 'Attached: "/workspace/plan.txt"' in model.requests[-1]["messages"][-1]["content"]
    colleague.link("New conversation").click()
    expect(colleague.box).to_have_value("")
    expect(chip).to_have_count(0)


def test_a_file_that_is_removed_in_mid_upload_does_not_take_the_right_ones_place(wired):
    colleague, wire = wired
    wire.slow = b"the wrong one"
    colleague.choose(colleague.button("Attach files"), "offer.txt", b"the wrong one")
    expect(colleague.button("Send")).to_be_disabled()
    colleague.button("Remove offer.txt").click()
    colleague.choose(colleague.button("Attach files"), "offer.txt", b"the right one")
    wire.go_on.set()
    expect(colleague.button("Send")).to_be_enabled()
    assert colleague.page.evaluate("fetch('api/files/offer.txt').then((r) => r.text())") == "the right one"


def test_a_file_whose_upload_a_reload_cut_off_holds_the_message_back(wired):
    colleague, wire = wired
    wire.slow = b"PUT "
    colleague.box.fill("See the file")
    colleague.choose(colleague.button("Attach files"), "big.txt", b"content")
    expect(colleague.page.get_by_role("progressbar")).to_be_visible()
    colleague.page.reload()
    expect(colleague.page.get_by_role("alert")).to_have_text("big.txt was not uploaded. Attach it again, or remove it.")
    expect(colleague.button("Send")).to_be_disabled()


def test_what_is_typed_while_a_message_is_on_its_way_stays(wired, model):
    colleague, wire = wired
    model.say("Yes.")
    wire.slow = b"/messages"
    colleague.box.fill("First")
    colleague.box.press("Enter")
    colleague.box.press_sequentially(" and second")
    wire.go_on.set()
    expect(colleague.answer).to_contain_text("Yes.")
    expect(colleague.page.locator(".asked")).to_have_text(["First"])
    expect(colleague.box).to_have_value("and second")


@pytest.mark.parametrize("lost", [1, 12])
def test_a_send_whose_answers_are_lost_arrives_once(wired, model, lost):
    colleague, wire = wired
    model.say("Once.")
    wire.losing += [b"POST /office/ferry/api/conversations ", *[b"/messages"] * lost]
    colleague.box.fill("Pay the invoice")
    colleague.box.press("Enter")
    if lost > 1:
        expect(colleague.page.get_by_role("alert")).to_contain_text("it will not arrive twice")
        expect(colleague.box).to_have_value("Pay the invoice")
        wire.losing.clear()
        colleague.box.press("Enter")
    expect(colleague.answer).to_contain_text("Once.")
    expect(colleague.page.locator(".asked")).to_have_count(1)
    expect(colleague.box).to_have_value("")
    assert len(colleague.api("GET", "conversations")) == 1


def test_a_connection_that_dies_silently_is_noticed_and_made_again(wired, model):
    colleague, wire = wired
    hold = model.hold("The first half", " and the second.")
    colleague.say("Write")
    expect(colleague.answer).to_contain_text("The first half")
    wire.fall_silent()
    hold.release()
    expect(colleague.page.get_by_text("The connection was lost")).to_be_visible()
    expect(colleague.answer).to_contain_text("The first half and the second.", timeout=90_000)
    expect(colleague.answer).to_have_attribute("aria-busy", "false")
