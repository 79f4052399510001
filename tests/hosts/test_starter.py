"""The starter bundle, with its real model, on hosts that have nothing else."""

import json
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.hosts.machines import booted, eventually, old_glibc
from tests.scripted_model import Reply

pytestmark = [pytest.mark.full, pytest.mark.timeout(3000)]

ASK = 'ferry ask --json "What time is it in Tokyo?"'
TRACE = "strace -f --seccomp-bpf -qq -e trace=connect,sendto,sendmsg,sendmmsg -e signal=none -s 0"


def assert_answers_from_the_clock(said):
    report = json.loads(said)
    call = next(call for call in report["calls"] if call["tool"] == "mcp_time__get_current_time")
    assert call["status"] == "ok"
    assert "Asia/Tokyo" in call["result"]
    hour, minute = re.search(r"T(\d\d):(\d\d)", call["result"]).groups()
    assert re.search(rf"({hour}|{int(hour) % 12 or 12}):{minute}", report["answer"]), report


@pytest.fixture(scope="module")
def host(tmp_path_factory, starter):
    with booted(tmp_path_factory.mktemp("host") / "trixie", "trixie") as host:
        assert host.run("command -v python3").returncode
        host.said = host.ok(f"sh {host.carry(starter)} install")
        yield host


def test_it_installs_and_answers(host):
    assert "FAILED" not in host.said
    assert_answers_from_the_clock(host.ok(ASK))
    variant = json.loads(host.ok("ferry status --json"))["gateway"]["cpu_variant"]
    assert variant
    assert variant in host.ok("ferry status")
    assert host.ok("ps -o user= -p $(systemctl show -P MainPID ferry)").strip() == "ferry"


def test_the_browser_renders_a_chinese_page(host, tmp_path):
    (tmp_path / "index.html").write_text("<meta charset=utf-8><h1>季度销售报告</h1><p>上海：128 万元")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with host.on_its_network(lambda: ThreadingHTTPServer(("127.0.0.1", 8080), handler)) as pages:
        threading.Thread(target=pages.serve_forever, daemon=True).start()
        site = '[servers.browser]\nnetwork = ["127.0.0.1:8080"]\nallow = ["*"]\n[users.admin]\nallow = ["*"]\n'
        host.write("/etc/ferry/site.toml", site)
        host.ok("systemctl restart ferry")
        page = host.ok("""ferry call mcp_browser__browser_navigate '{"url": "http://127.0.0.1:8080/"}'""")
        host.ok("""ferry call mcp_browser__browser_take_screenshot '{"filename": "page.png"}'""")
        pages.shutdown()
    assert "季度销售报告" in page
    screenshot = next((host.root / "var/lib/ferry/workspaces").rglob("page.png"))
    assert screenshot.read_bytes().startswith(b"\x89PNG")
    shutil.copy(screenshot, tmp_path)


def test_a_timer_makes_a_report_from_a_site_folder_that_others_cannot_see(host):
    """The steps of "A report every night" in docs/installing.md, with a scripted model."""
    host.write("/data/reports/sales.csv", "city,amount\nShanghai,120\nBeijing,80\n")
    with host.model() as model:
        site = f"""
            [folders.reports]
            path = "/data/reports"
            to = ["servers.documents"]
            groups = ["finance"]
            [users.nightly]
            allow = ["mcp_files__write_file"]
            [[upstreams]]
            url = "{model.url}"
            model = "{model.name}"
            tool_calls = "native"
        """
        host.write("/etc/ferry/site.toml", site)
        host.write("/etc/systemd/system/report.service", REPORT_SERVICE)
        host.write("/etc/systemd/system/report.timer", "[Timer]\nOnActiveSec=1\nAccuracySec=1\n")
        read = {"file": "/folders/reports/sales.csv"}
        model.call("mcp_documents__read", **read)
        model.answer(
            lambda request: Reply.call(
                "mcp_files__write_file", path="/workspace/report.md", content=request["messages"][-1]["content"]
            )
        ).say("Done.")
        host.ok("""set -e; systemctl restart ferry
            echo 'u reporter -' | systemd-sysusers -; install -d -o reporter /srv/reports
            ferry user add nightly --group finance; ferry user add intern
            (umask 077; echo "FERRY_KEY=$(ferry key add nightly)" >/etc/report.env)
            systemctl daemon-reload; systemctl start report.timer""")
        eventually(lambda: host.ok("systemctl show -P ExecMainExitTimestamp report").strip())
    assert host.ok("systemctl show -P Result report").strip() == "success", host.ok("journalctl -u report")
    assert "Shanghai" in (host.root / "srv/reports/report.md").read_text()
    hidden = host.run(f"ferry call mcp_documents__read '{json.dumps(read)}' --user intern")
    assert hidden.returncode == 1
    assert "Shanghai" not in hidden.stdout + hidden.stderr
    assert "FERRY_KEY" in host.run("ferry tools", user=4321).stderr
    assert host.run("cat /etc/ferry/secrets.env || ls /var/lib/ferry/db", user=4321).returncode


REPORT_SERVICE = """
[Unit]
After=ferry.service

[Service]
Type=oneshot
User=reporter
EnvironmentFile=/etc/report.env
ExecStart=/usr/local/bin/ferry ask --output-dir /srv/reports --timeout 600 \\
    "Read /folders/reports/sales.csv and write a summary to report.md"
"""


def test_it_comes_back_after_a_kill_and_after_a_reboot(host):
    host.write("/etc/ferry/site.toml", "")
    killed = host.ok("systemctl show -P MainPID ferry")
    host.ok(f"kill -9 {killed}")
    eventually(lambda: host.ok("systemctl show -P MainPID ferry") not in (killed, "0\n"))
    eventually(lambda: host.run("ferry status").returncode == 0)
    host.power_off()
    host.boot()
    assert "UTC" in host.ok("""ferry call mcp_time__get_current_time '{"timezone": "UTC"}'""")


def test_uninstall_leaves_only_the_data(host):
    said = host.ok("ferry uninstall")
    left = host.ok("find / -xdev -iname '*ferry*' -prune -print").split()
    assert sorted(left) == ["/etc/ferry", "/var/lib/ferry"]
    assert all(folder in said for folder in left)
    assert host.run("pgrep -u ferry").returncode == 1


@pytest.mark.skipif(not shutil.which("micromamba"), reason="glibc 2.17 comes from conda-forge")
def test_without_root_on_glibc_2_17_and_with_no_attempt_at_a_network(starter, tmp_path):
    with old_glibc(tmp_path / "host", starter.with_name("busybox")) as host:
        script = f"""set -e; cd /home/op; PATH=$PATH:$PWD/agent/bin
            sh {host.carry(starter)} install --prefix agent --no-service >&2
            ferry serve & trap "kill $!; wait" EXIT
            until ferry status >/dev/null 2>&1; do kill -0 $!; sleep 0.2; done
            {ASK}"""
        command = [*TRACE.split(), "-o", tmp_path / "trace", *host.command(script, user=1000)]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert_answers_from_the_clock(done.stdout)
    trace = (tmp_path / "trace").read_text()
    assert "AF_UNIX" in trace
    reached = [line for line in trace.splitlines() if "AF_INET" in line]
    assert [line for line in reached if not re.search(r'"(127\.[\d.]+|::1)"', line) or "htons(53)" in line] == []
