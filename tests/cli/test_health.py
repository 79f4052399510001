import json
import os

from tests.live import running
from tests.talking import with_counting_funcs

SITE = """
[funcs.env]
FROM_FILE = "${DB_PASSWORD}"
WRITTEN_OUT = "literal-secret-1"
WITH_DEFAULT = "${ABSENT:-default-secret-2}"

[[checks]]
call = "echo"
arguments = { text = "${DB_PASSWORD}" }
expect = "something else"

[notify]
mail = { host = "127.0.0.1", port = 1, sender = "ferry@corp.example", user = "ferry", password = "mail-secret-5" }
webhook = { url = "http://127.0.0.1:1/hook/bot-secret-6" }
"""


def test_status_and_doctor(live):
    status = live.ferry_json("status")
    assert (status["version"], status["ready"]) == ("1.0.0", True)
    shown = live.ferry("status").stdout
    assert shown.startswith("starter 1.0.0 is ready\n")
    assert live.model.url in shown and live.address in shown
    assert {check["name"]: check["status"] for check in live.ferry_json("doctor")}["funcs"] == "ok"


def test_doctor_and_errors_speak_the_locales_language_and_json_keeps_its_names(live):
    chinese = os.environ | {"LC_ALL": "zh_CN.UTF-8", "LANGUAGE": ""}
    done = live.site.ferry("doctor", env=chinese)
    assert "通过     存储: 可用 " in done.stdout and "正在检查" in done.stderr
    storage = json.loads(live.site.ferry("doctor", "--json", env=chinese).stdout)[1]
    assert (storage["name"], storage["status"], storage["detail"][:2]) == ("storage", "ok", "可用")
    for words, status, said in [
        (("user", "link", "nobody"), 1, "没有用户 'nobody'"),
        (("user", "set", "x"), 2, "请说明"),
    ]:
        done = live.site.ferry(*words, env=chinese)
        assert (done.returncode, said in done.stderr) == (status, True), done.stderr


def test_a_failed_check_fails_doctor_and_its_report_holds_no_secret_or_conversation(site, model, tmp_path):
    with_counting_funcs(site, settings=SITE)
    site.secrets(DB_PASSWORD="stored-secret-3")
    site.use(model, api_key="upstream-secret-4")
    with running(site, model) as live:
        model.fail(400, "I refuse to discuss the merger")
        live.ferry("ask", "Tell me about the merger")
        done = live.ferry("doctor", "--report", tmp_path / "report.txt")
    assert done.returncode == 1
    assert "FAILED   call echo" in done.stdout
    assert "FAILED   mail" in done.stdout and "Check [notify.mail] host" in done.stdout

    report = (tmp_path / "report.txt").read_text()
    for expected in ("FAILED   call echo", "kernel: ", "WRITTEN_OUT", "DB_PASSWORD", model.url):
        assert expected in report
    assert not [hidden for hidden in ("-secret-", "merger") if hidden in report]


def test_there_is_a_report_even_without_a_service(site, tmp_path):
    site.settings("[service\n")
    assert site.ferry("doctor", "--report", tmp_path / "report.txt").returncode != 0
    report = (tmp_path / "report.txt").read_text()
    assert "No service answered" in report and "line 1" in report
