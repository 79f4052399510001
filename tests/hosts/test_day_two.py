"""Changing releases under an older systemd, with a conversation in progress."""

import json
import subprocess

import pytest

from tests.hosts.machines import booted, eventually
from tests.release.real import FAILING, upstream
from tests.release.shipyard import skill

pytestmark = [pytest.mark.full, pytest.mark.timeout(3000)]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with booted(tmp_path_factory.mktemp("host") / "bullseye", "bullseye") as host:
        yield host


def version(host):
    return json.loads(host.ok("ferry status --json"))["version"]


def test_install_upgrade_a_failing_upgrade_and_rollback(host, lean):
    first = lean.build()
    second = lean.build("1.1.0", since=first, parts={"skill-memo": skill("memo", "Keep it short.")})
    third = lean.build("1.2.0", since=second, settings=FAILING)
    with host.model() as model:
        model.always(lambda request: "Noted.")
        host.write("/root/site.toml", upstream(model))
        host.ok(f"sh {host.carry(first)} install --site /root/site.toml")
        conversation = json.loads(host.ok("ferry ask --json 'Remember the heron.'"))["conversation"]

        pid, settings = host.ok("systemctl show -p MainPID ferry"), host.ok("cat /etc/ferry/site.toml")
        host.ok("printf '[users.admin]\\ntokens_per_day = 1\\n' >>/etc/ferry/site.toml && systemctl reload ferry")
        assert "your limit is 1 a day" in host.run("ferry ask Hello").stderr
        assert host.run("echo '[' >>/etc/ferry/site.toml && systemctl reload ferry").returncode == 1
        host.write("/root/site.toml", settings)
        host.ok("install -m 600 /root/site.toml /etc/ferry/new && mv /etc/ferry/new /etc/ferry/site.toml")
        assert "chgrp ferry" in host.run("ferry reload").stderr
        assert "users.admin" in host.ok(
            "chgrp ferry /etc/ferry/site.toml && chmod 640 /etc/ferry/site.toml && ferry reload"
        )
        assert host.ok("systemctl show -p MainPID ferry") == pid

        def amid_an_answer(change, question):
            hold = model.hold("The first half, ", "and the second.")
            piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            asking = subprocess.Popen(host.command(f"ferry ask --conversation {conversation} {question}"), **piped)
            assert hold.reached.wait(120)
            changing = subprocess.Popen(host.command(change), **piped)
            eventually(lambda: "deactivating" in host.run("systemctl is-active ferry").stdout)
            hold.release()
            assert "The first half, and the second." in asking.communicate()[0]
            return changing.communicate()[0], changing.returncode

        said, status = amid_an_answer(f"ferry upgrade {host.carry(second)}", "egret")
        assert (status, version(host)) == (0, "1.1.0"), said
        said, status = amid_an_answer(f"ferry upgrade {host.carry(third)}", "stork")
        assert (status, version(host)) == (1, "1.1.0"), said
        assert "Mars" in said
        said, status = amid_an_answer("ferry rollback", "crane")
        assert (status, version(host)) == (0, "1.0.0"), said

        host.ok(f"ferry ask --conversation {conversation} 'Which birds?'")
        assert all(bird in json.dumps(model.requests[-1]) for bird in ("heron", "egret", "stork", "crane"))
    running = host.ok("systemctl show -P MainPID ferry")
    host.ok(f"sh /media/{first.name} install --no-checks; ferry verify")
    assert host.ok("systemctl show -P MainPID ferry") == running
    assert "Unknown" not in host.run("systemd-analyze verify /etc/systemd/system/ferry.service").stderr
    assert "undone" in host.ok("ferry audit")
    host.ok("ferry uninstall")


def test_without_sandboxes_the_service_enters_as_root_and_drops_it(host, lean):
    host.write("/root/site.toml", "[service]\nsandbox = false\n")
    host.ok(f"sh {host.carry(lean.build())} install --prefix /usr/local/agent --site /root/site.toml")
    process = host.ok("cat /proc/$(systemctl show -P MainPID ferry)/status")
    assert "Uid:" + f"\t{host.ok('id -u ferry').strip()}" * 4 in process
    assert "CapEff:\t0000000000000000" in process
    assert "unconfined" in host.ok("/usr/local/agent/bin/ferry status")
    assert host.ok("find /usr/local/agent/var ! -user ferry") == ""
