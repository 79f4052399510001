"""A steered model's task, on the starter's real servers."""

import json

import pytest

from ferry.service.wiring import open_service
from tests.talking import ask, text_of

SALES = b"City,Net amount\nOslo,120\nBergen,300\nOslo,45\n"


@pytest.fixture
def site(site, model):
    site.only("documents", "files")
    site.use(model, model="tiny:3b", tool_calls="auto", context=8192)
    site.settings('[users.admin]\nallow = ["*"]')
    return site


@pytest.fixture
def workspace(service):
    return service.workspaces.of("admin")


def steps(model, *each):
    """A text is an answer."""
    for step in each:
        model.say(json.dumps({"answer": step} if isinstance(step, str) else step))


def last_turn(request):
    return request["messages"][-1]["content"]


def tools_of(report):
    return [call.tool.rpartition("__")[2] for call in report.calls]


def sql(text):
    return {"query": {"file": "sales.csv", "sql": text}}


async def test_a_named_file_is_opened_through_the_gate_before_the_model_is_asked(service, model, workspace):
    workspace.save("notes/Door Codes.txt", b"Back door: 4821")
    steps(model, "It is 4821.")
    report = await ask(service, "back door? its in door codes")
    assert (report.answer, tools_of(report)) == ("It is 4821.", ["read"])
    assert "Back door: 4821" in last_turn(model.requests[0])


async def test_a_file_is_not_opened_with_a_tool_that_must_ask(site, model):
    site.settings('[servers.documents]\nallow = []\nask = ["*"]\n[servers.files]\nallow = []\nask = ["*"]')
    steps(model, "I do not know.")
    async with open_service(site.layout) as service:
        report = await ask(service, "back door?", files={"doors.txt": b"Back door: 4821"})
    assert not report.calls and "4821" not in text_of(model.requests[0])


@pytest.mark.parametrize(
    ("path", "has_own", "read"),
    [
        ("assets/form.md", False, "The firm's form"),
        ("assets/form.md", True, "My form"),
        ("/skills/minutes/assets/form.md", True, "The firm's form"),
    ],
)
async def test_a_skills_file_is_found_when_it_is_sought_among_the_users(site, model, path, has_own, read):
    folder = site.skill("minutes", "Writes minutes.", "Fill in `assets/form.md`.")
    (folder / "assets").mkdir()
    (folder / "assets/form.md").write_text("The firm's form")
    steps(model, {"read": {"file": path}}, "Minutes.")
    async with open_service(site.layout) as service:
        if has_own:
            service.workspaces.of("admin").save("assets/form.md", b"My form")
        report = await ask(service, "/minutes We agreed to meet again.")
    assert report.answer == "Minutes." and read in last_turn(model.requests[1])


@pytest.mark.parametrize(("text", "answer"), [("Name a fruit.", "An apple."), ("Name a fruit in Chinese.", "苹果。")])
async def test_english_is_answered_in_chinese_only_if_that_is_asked_for(service, model, text, answer):
    steps(model, "苹果。", "An apple.")
    assert (await ask(service, text)).answer == answer


async def test_requests_share_their_rules_and_examples(service, model):
    steps(model, "Hello.", "你好。")
    await ask(service, "Hi")
    await ask(service, "你好")
    first, second = (request["messages"] for request in model.requests)
    assert first[:-1] == second[:-1] and len(first) > 10


async def test_an_answer_from_a_tables_columns_alone_is_taken_back(service, model):
    steps(model, "Oslo sold 500.", sql("SELECT sum(Net amount) FROM data WHERE City = 'Oslo'"), "Oslo sold 165.")
    report = await ask(service, "How much did Oslo sell?", files={"sales.csv": SALES})
    assert (report.answer, report.remarks) == ("Oslo sold 165.", [])
    assert '"answer"' not in json.dumps(model.requests[1]["response_format"])


async def test_a_query_that_finds_no_row_is_made_again(service, model):
    total = "SELECT sum([Net amount]) FROM data WHERE City = "
    steps(model, sql(total + "'Bergn'"), "Nothing.", sql(total + "'Bergen'"), "300.")
    report = await ask(service, "How much did Bergn sell?", files={"sales.csv": SALES})
    assert report.answer.startswith("300.") and "'Bergen'" in last_turn(model.requests[2])


async def test_a_figure_worked_out_in_its_head_is_worked_out_with_a_tool(service, model):
    steps(model, "It is 6,703.", {"calculate": {"expression": "137 * 49"}}, "It is 6,713.")
    assert (await ask(service, "137 x 49")).answer == "It is 6,713."


@pytest.mark.parametrize(("text", "caveat"), [("Ann's number?", "could not confirm"), ("安的电话？", "未能")])
async def test_a_figure_that_stays_without_a_source_is_said_to_be_so(service, model, text, caveat):
    model.always(lambda _: json.dumps({"answer": "5550123。"}))
    said, doubt = (await ask(service, text)).answer.split("\n\n")
    assert said == "5550123。" and caveat in doubt and "5550123" in doubt


async def test_a_file_that_was_asked_for_is_written_or_said_not_to_be(service, model, workspace):
    steps(model, "Here you are: hello", {"write_file": {"path": "hi.txt", "content": "hello"}}, "Saved.")
    assert (await ask(service, "put hello in hi.txt")).answer == "Saved."
    assert (workspace.folder / "hi.txt").read_text() == "hello"
    model.always(lambda _: json.dumps({"answer": "Done."}))
    assert "There is no file bye.txt" in (await ask(service, "put bye in bye.txt")).answer


async def test_a_claim_to_have_sent_something_is_corrected(service, model):
    model.always(lambda _: json.dumps({"answer": "I have sent the mail to Ann."}))
    assert (await ask(service, "mail Ann that I am late")).answer.endswith("nothing was sent.")


async def test_adding_to_a_file_does_not_wipe_it(service, model, workspace):
    workspace.save("jobs.txt", b"oil the winch\n")
    edit = {"path": "jobs.txt", "edits": [{"oldText": "oil the winch", "newText": "oil the winch\npaint"}]}
    steps(model, {"write_file": {"path": "jobs.txt", "content": "paint"}}, {"edit_file": edit}, "I added it.")
    assert (await ask(service, "add paint to jobs.txt")).answer == "I added it."
    assert (workspace.folder / "jobs.txt").read_text() == "oil the winch\npaint\n"


async def test_a_model_that_repeats_itself_is_made_to_answer(service, model):
    call = {"calculate": {"expression": "20 + 22"}}
    steps(model, call, call, call, "42")
    report = await ask(service, "20 + 22")
    assert (report.answer, tools_of(report)) == ("42", ["calculate"])


async def test_after_three_failures_it_stops_and_says_so(service, model):
    steps(model, *(sql(f"SELECT {name} FROM data") for name in "abc"), "All is well.")
    report = await ask(service, "Total?", files={"sales.csv": SALES})
    assert report.status == "done" and "could not finish" in report.answer


ORDERS = b"City,Net amount,Status\nOslo,120,Paid\nBergen,300,Paid\nOslo,45,Open\n"
OSLO = "SELECT sum([Net amount]) FROM data WHERE City = 'Oslo'"


async def test_a_condition_that_was_not_asked_for_is_taken_back(service, model):
    steps(model, sql(f"{OSLO} AND Status = 'Paid'"), sql(OSLO), "165.")
    report = await ask(service, "How much did Oslo sell?", files={"sales.csv": ORDERS})
    assert report.answer == "165." and last_turn(model.requests[1]).endswith(OSLO)


async def test_such_a_condition_that_stays_is_shown(service, model):
    steps(model, *[sql(f"{OSLO} AND Status = 'Open' LIMIT 1")] * 2, "45.")
    report = await ask(service, "What does Oslo owe?", files={"sales.csv": ORDERS})
    assert report.answer == "45.\n\nThe last query took only the rows where `City = 'Oslo' AND Status = 'Open'`."


@pytest.mark.parametrize(("extreme", "order"), [("MAX", "DESC"), ("min", "NULLS LAST")])
async def test_a_bare_maximum_does_not_say_whose_it_is(service, model, extreme, order):
    rows = f"SELECT * FROM data ORDER BY [Net amount] {order} LIMIT 3"
    steps(model, sql(f"SELECT {extreme}([Net amount]) FROM data"), sql(rows), "Oslo.")
    report = await ask(service, "Which city has that order?", files={"sales.csv": ORDERS})
    assert last_turn(model.requests[1]).endswith(rows) and report.calls[-1].status == "ok"


async def test_one_of_several_rows_is_not_given_as_their_total(service, model):
    steps(model, sql("SELECT [Net amount] FROM data WHERE City = 'Oslo'"), "120.", sql(OSLO), "165.")
    assert (await ask(service, "Oslo's total?", files={"sales.csv": ORDERS})).answer == "165."


async def test_an_amount_gets_no_currency_that_the_file_lacks(service, model):
    steps(model, sql(OSLO), "Oslo sold 165 euros.")
    assert (await ask(service, "Oslo's total?", files={"sales.csv": ORDERS})).answer == "Oslo sold 165."


async def test_plain_text_is_not_saved_under_a_workbooks_name(service, model, workspace):
    steps(model, {"write_file": {"path": "list.xlsx", "content": "a,b"}}, "I cannot.")
    await ask(service, "make me a list in Excel")
    assert not (workspace.folder / "list.xlsx").exists() and "write_file" not in choices(model.requests[1])


async def test_a_chinese_request_gets_no_english_answer(service, model):
    steps(model, "I do not have a tool for that.", "我做不了。")
    assert (await ask(service, "帮我订会议室")).answer == "我做不了。"
    steps(model, "I do not have a tool for that.")
    assert (await ask(service, "“我没有这个工具”英文怎么说")).answer == "I do not have a tool for that."


def choices(request):
    options = request["response_format"]["json_schema"]["schema"]["anyOf"]
    return {name: each for option in options for name, each in option["properties"].items()}


async def test_a_step_is_not_open_to_what_it_cannot_need(service, model):
    model.always(lambda _: json.dumps({"answer": "Well."}))
    await ask(service, "How many working days are left?")
    await ask(service, "rename it", files={"sales.csv": SALES})
    counting, renaming = choices(model.requests[0]), choices(model.requests[1])
    assert "query" not in counting and list(counting["working_days"]["properties"]) == ["start", "end"]
    assert {"query", "move_file"} <= set(renaming) and "write_file" not in renaming
    assert model.requests[0]["messages"][0] == model.requests[1]["messages"][0]


async def test_the_row_that_a_question_names_needs_no_query(service, model):
    steps(model, "Bergen sold 300.")
    assert (await ask(service, "What did Bergen sell?", files={"sales.csv": SALES})).answer == "Bergen sold 300."
    assert "| Bergen | 300 |" in last_turn(model.requests[0])


async def test_a_date_worked_out_in_its_head_is_worked_out_with_a_tool(service, model):
    steps(model, "On 12 May.", {"date_after": {"start": "2027-04-12", "days": 45}}, "On 27 May.")
    assert (await ask(service, "45 days from 12 April 2027?")).answer == "On 27 May."


async def test_another_file_does_not_stand_in_for_one_that_is_not_there(service, model, workspace):
    workspace.save("old.txt", b"The renewal is in June.")
    steps(model, {"search": {"query": "renewal.pdf"}}, "I cannot find it.")
    report = await ask(service, "Summarise renewal.pdf")
    assert not report.calls and "There is no file renewal.pdf" in report.answer


async def test_a_follow_up_does_not_wipe_a_file_either(service, model, workspace):
    steps(model, "Eggs and tea.", {"write_file": {"path": "list.txt", "content": "milk"}}, "I cannot.")
    first = await ask(service, "show it", files={"list.txt": b"eggs\ntea\n"})
    model.always(lambda _: json.dumps({"answer": "I cannot."}))
    await ask(service, "add milk to it", conversation=first.conversation)
    assert (workspace.folder / "list.txt").read_text() == "eggs\ntea\n"


async def test_a_renamed_file_is_not_called_absent(service, model, workspace):
    workspace.save("old.txt", b"x")
    steps(model, {"move_file": {"source": "old.txt", "destination": "new.txt"}}, "已改为 new.txt。")
    assert (await ask(service, "把old.txt重命名为 new.txt")).answer == "已改为 new.txt。"


async def test_a_translation_claims_nothing(service, model):
    steps(model, "I have sent you the invoice.")
    assert (await ask(service, "翻译：发票寄给你了")).answer == "I have sent you the invoice."


async def test_files_that_were_named_and_not_opened_are_listed(service, model):
    model.always(lambda _: json.dumps({"answer": "All is well."}))
    report = await ask(service, "Summarise these", files={f"{name}.txt": b"Fine." for name in "abcd"})
    assert len(report.calls) == 3 and "I did not open " in report.answer


async def test_the_date_is_told_where_the_request_counts_from_it(service, model):
    steps(model, "Hello.", "It is a weekday.")
    await ask(service, "Hello")
    await ask(service, "今天星期几？")
    assert ["Today is" in last_turn(request) for request in model.requests] == [False, True]
