import pytest

from ferry.errors import ConflictError, ForbiddenError, NotFoundError, UsageError
from ferry.service.wiring import open_service
from tests.scripted_model import Reply
from tests.talking import ADMIN, ask, decide, offered, ran, text_of, with_counting_funcs


@pytest.fixture
def site(site):
    with_counting_funcs(site)
    return site


def add_user(service, name, **options):
    service.accounts.add("admin", name, **options)
    return service.accounts.caller(name)


async def test_an_approval_shows_the_arguments_and_runs_the_call_once(service, site, model):
    model.call("risky", note="100 元").say("Sent.")
    waiting = await ask(service, "Pay")
    [approval] = waiting.approvals
    assert (waiting.status, approval.tool, approval.arguments, ran(site)) == (
        "waiting",
        "risky",
        {"note": "100 元"},
        [],
    )

    service.conversations.decide(ADMIN, approval.id, True)
    with pytest.raises(ConflictError, match="approved already"):
        service.conversations.decide(ADMIN, approval.id, True)
    done = await service.conversations.outcome(ADMIN, waiting.conversation)
    assert (done.status, done.answer, done.calls[0].status, ran(site)) == ("done", "Sent.", "ok", ["risky"])
    assert [(entry.action, entry.outcome) for entry in service.audit.entries(tool="risky")] == [
        ("call", "ok"),
        ("decision", "approved"),
        ("call", "waiting"),
    ]


async def test_an_approval_covers_one_call_only(service, site, model):
    model.calls(("risky", {"note": "a"}), ("harmless", {}), ("risky", {"note": "b"})).call("risky", note="a")
    first, second = (await ask(service, "Pay twice")).approvals
    assert [each.id for each in (await decide(service, first)).approvals] == [second.id]
    again = await decide(service, second, approve=False, reason="wrong account")
    assert (again.status, ran(site)) == ("waiting", ["risky", "harmless"])
    assert "wrong account" in text_of(model.requests[1])


async def test_an_approval_outlasts_a_restart(site, model):
    model.call("risky").say("Sent.")
    async with open_service(site.layout) as service:
        [approval] = (await ask(service, "Pay")).approvals
    async with open_service(site.layout) as service:
        assert (await decide(service, approval)).answer == "Sent."
    assert ran(site) == ["risky"]


async def test_an_approval_expires(site, model):
    with_counting_funcs(site, settings="[agent]\napproval_seconds = 0.000001")
    model.call("risky")
    async with open_service(site.layout) as service:
        report = await ask(service, "Pay")
        [asked] = [
            event
            for event in (await service.conversations.trace(ADMIN, report.conversation)).events
            if event.type == "approval"
        ]
        with pytest.raises(ConflictError, match="expired"):
            await decide(service, asked)
        report = service.conversations.report(ADMIN, report.conversation)
    assert (report.status, report.calls[0].status, ran(site)) == ("failed", "denied", [])


async def test_a_new_message_withdraws_what_waits(service, site, model):
    model.call("risky").say("As you like.")
    waiting = await ask(service, "Pay")
    report = await ask(service, "Never mind", conversation=waiting.conversation)
    assert report.status == "done"
    assert report.notices == ["The call that waited for approval was not made, since you went on."]
    with pytest.raises(ConflictError):
        await decide(service, waiting.approvals[0])
    assert ran(site) == []


async def test_only_the_owner_or_an_admin_decides_and_the_call_runs_as_the_owner(service, site, model):
    ann, bob = add_user(service, "ann"), add_user(service, "bob")
    model.call("risky").say("Sent.")
    waiting = await ask(service, "Pay", caller=ann)
    with pytest.raises(NotFoundError):
        await decide(service, waiting.approvals[0], caller=bob)
    assert await service.conversations.approvals(bob, everyones=True) == []
    with pytest.raises(ForbiddenError):
        await ask(service, "Go on", conversation=waiting.conversation)
    await decide(service, waiting.approvals[0])
    assert (ran(site, "ann"), ran(site, "admin")) == (["risky"], [])


async def test_a_denied_tool_is_not_offered_and_is_refused_if_named(service, site, model):
    model.call("forbidden").say("Sorry.")
    report = await ask(service, "Wipe the disk")
    assert "forbidden" not in offered(model.requests[0])
    assert (report.calls[0].status, ran(site)) == ("denied", [])


async def test_a_direct_call_passes_the_same_gate(service, site, model):
    call = service.conversations.call
    service.workspaces.of("admin").save("page.txt", b"outside")
    assert (await call(ADMIN, "forbidden", {}, approved=True)).status == "denied"
    assert (await call(ADMIN, "guarded", {})).status == "ok"
    assert (await call(ADMIN, "guarded", {}, ["page.txt"])).status == "waiting"
    assert "text" in (await call(ADMIN, "echo", {"text": 5})).result
    with pytest.raises(UsageError, match="Did you mean 'risky'"):
        await call(ADMIN, "riski", {})
    [approval] = await service.conversations.approvals(ADMIN)
    assert (await decide(service, approval)).answer == "guarded ran"
    assert (ran(site), model.requests) == (["guarded", "guarded"], [])


async def test_an_unattended_user_is_never_asked_but_still_denied(site, model):
    with_counting_funcs(site, settings='[users.night]\nallow = ["*"]')
    model.calls(("guarded", {}), ("risky", {}), ("forbidden", {})).say("Done.")
    async with open_service(site.layout) as service:
        report = await ask(service, "Work", caller=add_user(service, "night"), files={"in.txt": b"x"})
    assert [call.status for call in report.calls] == ["ok", "ok", "denied"]


async def test_a_group_hides_its_tools_from_everyone_else(site, model):
    with_counting_funcs(site, settings='groups = ["finance"]')
    model.call("harmless").say("No.")
    async with open_service(site.layout) as service:
        report = await ask(service, "Do something harmless", caller=add_user(service, "bob"))
        assert "harmless" in service.toolbox.visible(add_user(service, "ann", groups=["finance"]))
    own = ["remember", "add_schedule", "list_schedules", "remove_schedule", "search_history"]
    assert (offered(model.requests[0]), report.calls[0].result) == (own, "There is no tool 'harmless'.")


async def test_a_call_that_timed_out_is_repeated_only_when_a_person_says_so(site, model):
    with_counting_funcs(site, settings="timeout = 1")
    model.call("hanging").call("hanging")
    async with open_service(site.layout) as service:
        report = await ask(service, "Start it")
    assert [call.status for call in report.calls] == ["unknown", "waiting"]
    assert ran(site) == ["hanging"]


async def test_a_call_waits_for_the_one_before_it_and_falls_with_its_rejection(service, site, model):
    both = [("risky", {}), ("harmless", {})]
    model.calls(*both).calls(*both).say("Stopped.")
    waiting = await ask(service, "Write, then publish")
    assert ran(site) == []
    again = await decide(service, waiting.approvals[0])
    done = await decide(service, again.approvals[0], approve=False)
    assert ran(site) == ["risky", "harmless"]
    assert "risky before it was rejected" in done.calls[-1].result


@pytest.mark.parametrize(("repeatable", "order"), [("[]", "irir"), ('["echo"]', "iirr")])
async def test_only_calls_that_are_safe_together_run_side_by_side(site, model, repeatable, order):
    with_counting_funcs(site, settings=f"repeatable = {repeatable}")
    model.calls(("echo", {"text": "a"}), ("echo", {"text": "b"})).say("Done.")
    async with open_service(site.layout) as service:
        trace = await service.conversations.trace(ADMIN, (await ask(service, "Echo")).conversation)
    assert "".join(event.type[0] for event in trace.events if event.type in ("intent", "result")) == order


async def test_a_tool_that_changed_after_its_approval_was_asked_for_asks_again(site, model):
    site.settings('[skills.settings.report]\nask = ["*"]')
    (script := site.skill("report", "Reports.") / "scripts/run.py").parent.mkdir()
    script.write_text("print('as it was read')")
    async with open_service(site.layout) as service:
        call = await service.conversations.call(ADMIN, "skill_report__run_script", {"script": "scripts/run.py"})
        script.write_text("print('something else')")
        [first] = await service.conversations.approvals(ADMIN)
        [second] = (await decide(service, first)).approvals
        assert (first.id, "has changed" in second.reason) == (call.approval, True)
        assert (await decide(service, second)).answer == "something else"


async def test_leaving_a_group_counts_from_the_next_call(site, model):
    with_counting_funcs(site, settings='groups = ["finance"]')
    async with open_service(site.layout) as service:

        def leave_then_call(request):
            service.accounts.change("admin", "ann", groups=[])
            return Reply.call("harmless")

        model.call("harmless").answer(leave_then_call).say("No more.")
        report = await ask(service, "Twice", caller=add_user(service, "ann", groups=["finance"]))
    assert ([call.status for call in report.calls], ran(site, "ann")) == (["ok", "error"], ["harmless"])
