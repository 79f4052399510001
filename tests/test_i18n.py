"""Messages in the reader's language, from the catalogue to the terminal."""

import ast
import copy
import json
import re
import string

import pytest

from ferry.errors import UsageError
from ferry.i18n import Reader, Translatable, for_admins, language_of_locale, preferred_language, sentences, t
from ferry.settings.secrets import Secrets
from ferry.store.conversations import ConversationStore
from ferry.store.database import Database
from ferry.store.events import Noticed, TaskEnded, UserSaid
from ferry.store.journal import Journal
from tests import catalogue

CHINESE = Reader("zh")
# Python's own and other libraries' errors, and those that only a model reads.
NOT_FOR_PEOPLE = {"OSError", "FileNotFoundError", "EOFError", "TypeError", "ValueError", "MCPError", "ValidationError"}
NOT_FOR_PEOPLE |= {"FaultyReplyError", "BrokenSchemaError", "WrongArgumentsError", "_StopError"}
WORDED = {"Noticed": "text", "TaskEnded": "error", "CheckResult": "detail", "Offered": "reason"}


def blanks(text):
    return {field[1:] for field in string.Formatter().parse(text) if field[1] is not None}


def test_every_message_has_its_chinese_with_the_same_blanks():
    translated = {message.id: message.string for message in catalogue.read() if message.id}
    assert set(translated) == set(catalogue.codes()), "run scripts/translate"
    assert [code for code, chinese in translated.items() if not chinese or blanks(chinese) != blanks(code)] == []
    assert catalogue.MO.read_bytes() == catalogue.compiled(catalogue.read()), "run scripts/translate"


def test_every_message_is_given_the_values_that_it_names():
    for path, call in catalogue.calls():
        if ast.unparse(call.func) in ("t", "for_admins") and all(keyword.arg for keyword in call.keywords):
            named = {name for name, *_ in blanks(call.args[0].value)}
            assert named == {keyword.arg for keyword in call.keywords}, f"{path}:{call.lineno}"


def test_no_error_notice_or_check_is_written_in_plain_english():
    plain = []
    for path, call in catalogue.calls():
        name = ast.unparse(call.func)
        texts = call.args[:2] if name.endswith(("Error", "HTTPException")) and name not in NOT_FOR_PEOPLE else []
        texts += [keyword.value for keyword in call.keywords if keyword.arg == WORDED.get(name, "")]
        literal = [ast.unparse(text) for text in texts if isinstance(text, ast.Constant | ast.JoinedStr)]
        plain += [f"{path}:{call.lineno}" for text in literal if re.search("[a-z]+ [a-z]+", re.sub("{.*?}", "", text))]
    assert plain == []


@pytest.mark.parametrize(
    ("header", "language"),
    [
        *[("zh-CN,zh;q=0.9,en;q=0.8", "zh"), ("en-US,en;q=0.9,zh;q=0.8", "en"), ("en;q=0.3, ZH-tw;q=0.7", "zh")],
        *[("de,zh;q=0.5", "zh"), ("zh;q=0", "en"), ("zha,enm", "en"), ("*", "en"), ("", "en"), (";;,q=x", "en")],
    ],
)
def test_a_request_is_answered_in_the_language_that_it_prefers(header, language):
    assert preferred_language(header) == language


@pytest.mark.parametrize(
    ("locale", "language"),
    [
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, "en"),
        ({"LANG": "en_US.UTF-8", "LC_MESSAGES": "zh_TW.utf8"}, "zh"),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "zh_CN:en"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LANGUAGE": "en_US:zh_CN"}, "en"),
        ({"LANG": "zh_CN.GB18030"}, "en"),
        ({}, "en"),
    ],
)
def test_a_terminal_gets_chinese_where_its_locale_asks_for_it_and_can_show_it(monkeypatch, locale, language):
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, locale.get(name, ""))
    assert language_of_locale() == language


def test_a_message_keeps_its_code_inside_an_error_and_inside_another_message():
    error = UsageError(t("Stopped by {by}.", by="{ann} %s"))
    outer = copy.deepcopy("ferry: " + t("The call was not run: {why}", why=error))
    assert outer == "ferry: The call was not run: Stopped by {ann} %s."
    assert CHINESE.text(outer) == "ferry: 调用没有执行：已被 {ann} %s 停止。"
    assert CHINESE.text("Stopped by {by}.") == "Stopped by {by}."


def test_only_an_admin_is_told_the_setting():
    message = sentences(t("Memory is switched off on this site."), for_admins("See [agent] memory."))
    assert Reader("en", admin=False).text(message) == "Memory is switched off on this site."
    assert Reader("zh", admin=False).text(message) == "本站已关闭记忆功能。"
    assert CHINESE.text(message) == "本站已关闭记忆功能。见 [agent] memory。"


def test_a_masked_secret_is_in_neither_language_nor_in_what_is_stored():
    masked = Secrets({"KEY": "hunter2-x"}).mask(sentences(t("Stopped by {by}.", by="hunter2-x"), "and hunter2-x"))
    assert CHINESE.text(masked) == "已被 [secret KEY] 停止。and [secret KEY]"
    assert "hunter2" not in masked + json.dumps(masked.to_json())


def test_a_stored_message_is_worded_for_whoever_reads_it_later(tmp_path):
    store = ConversationStore(Database(tmp_path / "db"))
    journal = Journal(store.create("ann"), store, Secrets())
    journal.append(UserSaid(text="Stopped by {by}."))
    journal.trace("prompt", {"notes": ("plain", t("No whole reply came."))})
    journal.append(Noticed(text="The service was restarted, and the task goes on."))  # As format 3 stored it.
    journal.append(TaskEnded(status="failed", error=t("Stopped by {by}.", by="bo")))
    asked, notice, end = store.events(journal.id)[0]
    assert (end.error, isinstance(asked.text, Translatable)) == ("Stopped by bo.", False)
    assert CHINESE.worded([notice.text, end.error]) == ["服务已重启，任务继续进行。", "已被 bo 停止。"]
    assert CHINESE.worded(store.traces(journal.id)[0].detail) == {"notes": ["plain", "没有收到完整的回复。"]}
