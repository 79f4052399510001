import io
import json
import re
import zipfile

import httpx
from playwright.sync_api import expect

from tests.console.browser import HOST
from tests.sites import Site


def zipped(name, text):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr(name, text)
    return archive.getvalue()


def test_a_colleague_is_not_shown_the_administration(colleague):
    colleague.open("admin/people")
    expect(colleague.box).to_be_visible()
    expect(colleague.link("Administration")).to_have_count(0)


def test_health_checks_and_tools(admin):
    admin.link("Administration").click()
    expect(admin.page.get_by_role("group", name="scripted")).to_contain_text("Ready")
    expect(admin.page.get_by_role("group", name="notes")).to_contain_text(re.compile(r"Tools\s*2"))
    admin.button("Run the checks").click()
    expect(admin.page.get_by_role("row", name="server notes")).to_contain_text("OK", timeout=120_000)

    admin.link("Tools").click()
    admin.field("Search tools").fill("mcp_notes")
    expect(admin.page.locator("tbody tr")).to_have_text(
        [re.compile("photograph.*Allow.*notes"), re.compile("save.*Ask")]
    )
    admin.button("mcp_notes__save").click()
    expect(admin.dialog).to_contain_text('"required"')


def test_health_shows_the_last_error_of_an_upstream_and_a_server(visit, image, tmp_path, shared_model):
    site = Site(tmp_path / "site", image)
    site.only("time")
    site.settings('[servers.time]\nargs = ["--no-such-option"]')
    site.use(shared_model, url=f"{shared_model.url}/wrong")
    with site.serving():
        admin = visit(admin=True, site=site)
        admin.open("admin/health")
        admin.button("Run the checks").click()
        expect(admin.page.get_by_role("alert")).to_contain_text("2 failed", timeout=120_000)
        expect(admin.page.get_by_role("group", name="time")).to_contain_text("--no-such-option")
        expect(admin.page.get_by_role("group", name="scripted")).to_contain_text("404")
        admin.page.close()


def test_a_skill_is_uploaded_with_its_warnings(admin):
    admin.open("admin/skills")
    upload = admin.button("Upload a skill")
    admin.choose(
        upload, "报销.zip", zipped("pack/SKILL.md", "---\nname: Expense_Rules\ndescription: 报销规则\n---\nAsk.")
    )
    expect(admin.page.locator(".section > .notice.warn")).to_contain_text(
        re.compile("Added expense.rules.*name", re.I | re.S)
    )
    expect(admin.page.locator(".card", has_text="报销规则")).to_be_visible()

    admin.foresee("400")
    admin.choose(upload, "broken.zip", zipped("broken/SKILL.md", "---\nname: broken\n"))
    expect(admin.page.get_by_role("alert")).to_contain_text("SKILL.md")


def test_users_and_keys_are_added_and_removed(admin):
    admin.open("admin/people")
    admin.button("New user").click()
    admin.field("User name").fill("li.na")
    admin.field("New groups").fill("sales， finance")
    admin.button("Create").click()
    expect(admin.dialog.locator("code")).to_contain_text(f"{admin.address}#/setup/")
    admin.page.keyboard.press("Escape")
    admin.button("Edit li.na").click()
    admin.field("Admin").check()
    admin.button("Save").click()
    expect(admin.page.get_by_role("row", name="li.na Admin")).to_contain_text(
        re.compile("finance.*sales|sales.*finance")
    )

    admin.button("New key").click()
    admin.field("User name").fill("li.na")
    admin.field("Label").fill("monthly report")
    admin.button("Create").click()
    headers = {"Authorization": f"Bearer {admin.dialog.locator('code').inner_text()}"}
    admin.page.keyboard.press("Escape")
    with httpx.Client(base_url=admin.address.replace(HOST, "127.0.0.1"), headers=headers, trust_env=False) as program:
        assert program.get("api/session").json()["name"] == "li.na"
        admin.button("Delete monthly report").click()
        admin.button("Delete").click()
        expect(admin.page.get_by_role("row", name="monthly report")).to_have_count(0)
        assert program.get("api/files").status_code == 401

    admin.button("Delete li.na").click()
    admin.button("Delete").click()
    expect(admin.page.get_by_role("row", name="li.na")).to_have_count(0)


def test_an_admin_decides_for_a_colleague_and_the_audit_log_has_it(admin, colleague, model):
    model.call("mcp_notes__save", name="plan.txt", text=f"{colleague.name}'s plan").say("Saved it.")
    colleague.ask("Save my plan")
    admin.open("admin/approvals")
    admin.page.get_by_role("link", name=f"For {colleague.name},").click()
    expect(admin.page.get_by_text("Only they can write in it.")).to_be_visible()
    admin.page.go_back()
    admin.page.locator(".approval", has_text=f"{colleague.name}'s plan").get_by_role("button", name="Approve").click()
    expect(colleague.answer).to_contain_text("Saved it.")

    admin.link("Audit log").click()
    admin.field("User").fill(admin.name)
    admin.field("Tool").fill("notes")
    expect(admin.page.locator("tbody tr")).to_have_text([re.compile("Decision mcp_notes__save.*Approved")])
    with admin.page.expect_download() as download:
        admin.link("Export").click()
    assert json.loads(download.value.path().read_text())["detail"]["owner"] == colleague.name
    admin.field("Last day").fill("2001-01-01")
    expect(admin.page.get_by_text("Nothing matches.")).to_be_visible()


def test_a_click_that_was_meant_for_one_card_does_not_approve_the_next(admin, visit):
    people = [visit(), visit()]
    for person in people:
        person.api("POST", "calls", {"tool": "mcp_notes__save", "arguments": {"name": "plan", "text": "mine"}})
    admin.open("admin/approvals")
    cards = admin.page.locator(".approval")
    first, second = (cards.filter(has_text=f"For {person.name},") for person in reversed(people))
    place = second.bounding_box()
    first.get_by_role("button", name="Approve").dblclick()
    expect(first.get_by_role("status")).to_have_text(f"Approved by {admin.name}")
    assert second.bounding_box() == place
    approve = second.get_by_role("button", name="Approve")
    expect(approve).to_be_enabled()
    approve.dispatch_event("click", {"detail": 2})
    assert [len(person.api("GET", "approvals")) for person in people] == [1, 0]
    second.get_by_role("button", name="Reject").click()
    expect(second.get_by_role("status")).to_have_text(f"Rejected by {admin.name}")


def test_a_decision_that_comes_too_late_is_shown(admin, visit):
    admin.foresee("409")
    person = visit()
    person.api("POST", "calls", {"tool": "mcp_notes__save", "arguments": {"name": "plan", "text": "too late"}})
    admin.open("admin/approvals")
    card = admin.page.locator(".approval", has_text="too late")
    expect(card).to_be_visible()
    [approval] = person.api("GET", "approvals")
    held = []
    admin.page.route(f"**/approvals/{approval['id']}", lambda route: held.append(route), times=1)
    card.get_by_role("button", name="Reject").click()
    person.api("POST", f"approvals/{approval['id']}", {"approve": True})
    expect(card.get_by_role("status")).to_have_text(f"Approved by {person.name}")
    held[0].continue_()
    expect(card.get_by_role("alert")).to_have_text(f"This call has been approved already, by {person.name}.")


def test_usage_is_drawn_and_exported_and_the_audit_log_verified(admin, model):
    model.call("mcp_time__get_current_time", timezone="UTC").say("Noon.")
    admin.ask("What time is it?")
    admin.open("admin/usage")
    expect(admin.page.locator(".chart [role=img]")).to_have_count(30)
    expect(admin.page.locator(".chart [role=img]").last).to_have_attribute("title", re.compile(r": [1-9][\d,]* tokens"))
    expect(admin.page.get_by_role("row", name="mcp_time__get_current_time")).to_be_visible()
    admin.field("Break down by").select_option("user")
    expect(admin.page.get_by_role("region", name="By user").get_by_role("row").nth(1)).to_be_visible()
    with admin.page.expect_download() as download:
        admin.link("Export").click()
    assert f",{admin.name},,scripted,2," in download.value.path().read_text()
    admin.field("Period").select_option("lastMonth")
    expect(admin.page.get_by_text("Nothing in this period.")).to_have_count(3)

    admin.link("Audit log").click()
    admin.button("Verify").click()
    admin.page.keyboard.press("Enter")
    expect(admin.dialog).to_contain_text("No entry was changed or removed")
