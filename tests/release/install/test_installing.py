import itertools
import json
import os
import socket
from unittest.mock import patch

import pytest

from tests.release.shipyard import Target, flip, ok, run, skill, snapshot, write_tree


def test_install_writes_only_under_the_prefix_whatever_its_name_and_the_umask(yard, tmp_path):
    file, target = yard.build(), Target(tmp_path / "outside/我的 agent 100%")
    (tmp_path / "outside").mkdir()
    elsewhere = {**os.environ, "TMPDIR": str(tmp_path / "outside"), "HOME": str(tmp_path / "outside")}
    said = ok(run(*target.install_command(file, "--no-checks"), env=elsewhere, umask=0o077))
    assert list((tmp_path / "outside").iterdir()) == [target.prefix]
    assert {path.name for path in target.prefix.iterdir()} == {
        *("bin", "etc", "var", "parts", "releases", "trusted-keys.json")
    }
    assert f"'{target.installation.launcher}' serve" in said
    assert (target.layout.system / "usr/share/说明.txt").stat().st_mode & 0o777 == 0o644
    assert target.layout.secrets_file.stat().st_mode & 0o777 == 0o600
    ok(target.ferry("verify"))


def test_a_relative_prefix_and_a_relative_file(yard, tmp_path):
    file = yard.build()
    ok(run("sh", file.name, "install", "--prefix=./here/", "--no-service", "--no-checks", cwd=file.parent))
    ok(Target(file.parent / "here").ferry("verify", cwd="/"))


def test_check_reports_everything_and_changes_nothing(yard, target):
    results = json.loads(ok(run("sh", yard.build(), "check", "--prefix", target.prefix, "--no-service", "--json")))
    names = ["file", "architecture", "kernel", "prefix", "disk", "memory", "user namespaces", "systemd", "port"]
    assert [each["name"] for each in results] == names
    assert not target.prefix.parent.exists()


def test_check_names_a_taken_port(yard, target, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        (tmp_path / "site.toml").write_text(f"[service]\nport = {port}\n")
        options = ["--prefix", target.prefix, "--no-service", "--site", tmp_path / "site.toml"]
        done = run("sh", yard.build(), "check", *options)
    assert done.returncode == 1
    assert f"127.0.0.1:{port} is taken" in done.stdout


def test_the_installer_speaks_chinese_where_the_locale_does(yard, target, tmp_path):
    command = [
        "env",
        "LANGUAGE=",
        "LC_ALL=zh_CN.UTF-8",
        "sh",
        yard.build(),
        "check",
        "--prefix",
        target.prefix,
        "--no-service",
    ]
    shown = ok(run(*command))
    assert "通过     安装位置: " in shown and "跳过     systemd: 使用 --no-service 时不需要" in shown
    (tmp_path / "site.toml").write_text("[service]\nprot = 1\nkeep_releases = 'two'\n")
    done = run(*command, "--site", tmp_path / "site.toml")
    assert done.returncode == 2
    assert "未知的键“service.prot”。是否想写“port”？" in done.stderr and "keep_releases 应为整数。" in done.stderr


def test_a_second_install_changes_nothing(first, target):
    target.layout.site_file.write_text("[agent]\ntools = 5\n")
    before = snapshot(target.prefix)
    ok(target.install(first, "--no-checks"))
    assert snapshot(target.prefix) == before


def test_another_release_is_sent_to_upgrade(first, yard, target):
    before, newer = snapshot(target.prefix), yard.build("1.1.0")
    done = target.install(newer)
    assert done.returncode == 1
    assert f"ferry upgrade {newer}" in done.stderr
    assert snapshot(target.prefix) == before


@pytest.mark.parametrize(
    ("fault", "where"),
    [("as text", 0), ("cut", 1500), *itertools.product(["cut", "flipped"], [8710, 9800, 11300, -1800, -3])],
)
def test_a_spoiled_file_is_named_before_anything_changes(yard, target, fault, where):
    file = yard.build()
    if fault == "as text":
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    elif fault == "cut":
        file.write_bytes(file.read_bytes()[:where])
    else:
        flip(file, where % file.stat().st_size)
    done = target.install(file)
    assert done.returncode == 1
    assert str(file) in done.stderr.splitlines()[-1]
    assert "Copy it again" in done.stderr
    assert not target.prefix.parent.exists()


def test_a_prefix_with_releases_of_its_own_is_left_alone(yard, target):
    before = snapshot(write_tree(target.prefix, {"releases/notes.txt": "mine"}))
    assert "notes.txt is not Ferry's" in target.install(yard.build()).stderr
    assert snapshot(target.prefix) == before


def test_a_file_for_another_architecture_says_so(yard, target):
    with patch("os.uname", return_value=os.uname_result(("Linux", "", "", "", "s390x"))):
        file = yard.build()
    assert file.name == "tiny-1.0.0-s390x.run"
    done = target.install(file)
    assert done.returncode == 1
    assert "is for the architecture Linux s390x" in done.stderr


def test_site_and_secrets_are_checked_first_and_then_put_in_place(yard, target, tmp_path):
    file, site, secrets = yard.build(), tmp_path / "mine.toml", tmp_path / "mine.env"
    site.write_text("[service]\nprot = 1\n")
    secrets.write_text("LLM_KEY=hunter2hunter2\n")
    done = target.install(file, "--site", site, "--secrets", secrets)
    assert done.returncode == 2
    assert f'{site}: unknown key "service.prot". Did you mean "port"?' in done.stderr
    assert not target.prefix.exists()

    site.write_bytes(b"\xef\xbb\xbf[service]\r\nkeep_releases = 4\r\n")
    ok(target.install(file, "--site", site, "--secrets", secrets, "--no-checks"))
    assert target.layout.site_file.read_bytes() == site.read_bytes()
    assert target.layout.secrets_file.read_bytes() == secrets.read_bytes()


@pytest.mark.parametrize("words", [["instal"], ["install", "--no-servise"], ["check", "--site", "/nowhere.toml"]])
def test_wrong_usage(yard, target, words):
    assert run("sh", yard.build(), *words, "--prefix", target.prefix).returncode == 2
    assert not target.prefix.exists()


@pytest.mark.parametrize(
    ("path", "what", "spoil"),
    [
        ("usr/share/说明.txt", "changed", lambda path: path.write_text("再见")),
        ("usr/share/说明.txt", "missing", lambda path: path.unlink()),
        ("usr/share/说明.txt", "has a wider mode", lambda path: path.chmod(0o666)),
        ("ferry/skills/memo/extra.py", "added", lambda path: path.touch()),
        ("lib", "changed", lambda path: (path.unlink(), path.symlink_to("/"))),
        ("../manifest.json", "does not match its signature", lambda path: flip(path, 50)),
        ("../ferry", "changed", lambda path: path.write_text(path.read_text() + "\n")),
    ],
)
def test_verify_finds_any_change_and_install_repairs_it(first, target, path, what, spoil):
    before, file = snapshot(target.prefix), target.layout.system / path
    spoil(file)
    done = target.ferry("verify")
    assert done.returncode == 1
    assert done.stdout.endswith(f"{file.name}: {what}\n")
    ok(target.install(first, "--no-checks"))
    ok(target.ferry("verify"))
    assert snapshot(target.prefix) == before


def test_uninstall_leaves_only_the_data_and_says_where(first, target):
    (target.layout.var / "kept").write_text("data")
    said = ok(target.ferry("uninstall"))
    assert {path.name for path in target.prefix.iterdir()} == {"etc", "var"}
    assert str(target.layout.var) in said
    assert str(target.layout.etc) in said
    ok(target.install(first, "--no-checks"))
    assert (target.layout.var / "kept").read_text() == "data"


def test_files_are_relabelled_where_the_host_has_restorecon(tmp_path, monkeypatch):
    from ferry.release.host import systemd

    program = tmp_path / "restorecon"
    program.write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/said\n')
    program.chmod(0o755)
    for module in ("ferry.process", "ferry.release.host.systemd"):
        monkeypatch.setattr(f"{module}.SYSTEM_PATH", str(tmp_path))
    systemd.relabel(tmp_path / "releases")
    assert (tmp_path / "said").read_text() == f"-R {tmp_path}/releases\n"


def test_inspect_shows_the_content_and_every_grant(first, yard, target):
    servers = {"web": {"preset": "playwright", "network": ["*.corp.example"]}, "db": {"command": "db", "deny": ["rm*"]}}
    settings = {"servers": servers, "model": {"source": "hf:Some/Model"}}
    shown = ok(target.ferry("inspect", yard.build(settings=settings)))
    for expected in ("system", "hf:Some/Model", "skill memo", "*.corp.example; workspace: write", "deny: rm*"):
        assert expected in shown

    update = yard.build("1.1.0", since=first, settings=settings, parts={"skill-note": skill("note")})
    change = json.loads(ok(target.ferry("inspect", update, "--json")))["update"]
    assert (change["added"], change["changed"], change["removed"]) == (["skill-note"], ["settings"], ["skill-memo"])
    assert 'servers.web.network: unset -> ["*.corp.example"]' in ok(target.ferry("inspect", update))
