import errno
from dataclasses import replace
from pathlib import Path

import pytest

from ferry.release.host.installation import Installation
from ferry.release.host.preflight import HostFacts, run_preflight
from ferry.release.host.unit import unit_text
from ferry.settings.bundle import Bundle
from tests.release.shipyard import Shipyard

FORBIDDEN = {"namespace_error": "bwrap: No permissions to create a new namespace"}


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    built = Shipyard(tmp_path_factory.mktemp("yard")).packed().manifest
    return built.model_copy(update={"architecture": "x86_64", "weights": 3 << 30})


def checks(manifest, settings=None, **facts):
    host = HostFacts("x86_64", "3.10.0-1160.el7", True, 8 << 30, 1 << 30, True, False, None, None, {}, 219, False, None)
    bundle = Bundle.model_validate({**manifest.bundle, "service": {}, **(settings or {})})
    return run_preflight(replace(host, **facts), manifest, bundle, manifest.parts, Path("/opt/ferry"), unit=True)


def faults(manifest, settings=None, **facts):
    return {each.name: each.detail for each in checks(manifest, settings, **facts) if each.status == "failed"}


@pytest.mark.parametrize(
    ("facts", "name", "fix"),
    [
        ({"architecture": "aarch64"}, "architecture", "ferry build --arch aarch64"),
        ({"kernel": "2.6.32-754.el6"}, "kernel", "3.10 or later"),
        ({"namespace_error": "bwrap: Can't open source /: Function not implemented"}, "kernel", "`ferry lock`"),
        ({"free": 1000}, "disk", "--prefix"),
        ({"memory": 2 << 30}, "memory", "smaller model"),
        ({"noexec": True}, "prefix", "noexec"),
        ({"writable": False}, "prefix", "sudo"),
        ({"private_folder": Path("/root")}, "prefix", "cannot pass through /root"),
        ({"systemd": None}, "systemd", "--no-service"),
        ({"systemd": 208}, "systemd", "older than 219"),
        ({"is_root": False}, "systemd", "sudo"),
        ({"foreign_unit": True}, "systemd", "another installation"),
        ({"port_error": OSError(errno.EADDRINUSE, "")}, "port", "127.0.0.1:8600 is taken"),
        ({"port_error": OSError(errno.EADDRNOTAVAIL, "")}, "port", "not an address of this host"),
        (FORBIDDEN, "user namespaces", "sandbox = false"),
        (FORBIDDEN | {"sysctls": {"user.max_user_namespaces": 0}}, "user namespaces", "max_user_namespaces=15000"),
        (FORBIDDEN | {"sysctls": {"kernel.unprivileged_userns_clone": 0}}, "user namespaces", "userns_clone=1"),
        (
            FORBIDDEN | {"sysctls": {"kernel.apparmor_restrict_unprivileged_userns": 1}},
            "user namespaces",
            "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0",
        ),
    ],
)
def test_each_fault_of_a_host_comes_with_its_fix(manifest, facts, name, fix):
    found = faults(manifest, **facts)
    assert list(found) == [name]
    assert fix in found[name]


def test_an_old_but_sufficient_host_passes(manifest):
    assert faults(manifest) == {}


def test_only_an_explicit_setting_and_root_go_on_without_namespaces(manifest):
    unconfined = {"service": {"sandbox": False}}
    assert faults(manifest, unconfined, **FORBIDDEN) == {}
    assert "user namespaces" in faults(manifest, unconfined, is_root=False, **FORBIDDEN)


def test_a_gpu_excuses_little_memory_only_where_there_is_one(manifest):
    settings = {"engine": {"backends": ["cuda"]}}
    assert faults(manifest, settings, memory=1 << 30) == {}
    assert list(faults(manifest, settings, memory=1 << 30, gpu_lacks="No GPU.")) == ["memory"]


def test_an_upstream_excuses_little_memory(manifest):
    assert faults(manifest, {"upstreams": [{"url": "http://llm.example/v1", "model": "m"}]}, memory=1 << 30) == {}


@pytest.mark.parametrize(("gib", "advised"), [(4, True), (5, False)])
def test_a_host_with_no_memory_for_the_context_is_told_and_not_refused(manifest, gib, advised):
    results = checks(manifest, {"model": {"context": 16384}}, memory=gib << 30)
    memory = next(each for each in results if each.name == "memory")
    assert (memory.status, "lower context" in memory.detail) == ("ok", advised)


def test_a_port_that_only_root_may_use_is_named(manifest):
    assert "from 1024 up" in faults(manifest, {"service": {"port": 443}})["port"]


def directives(text):
    return {line.partition("=")[0] for line in text.splitlines() if "=" in line and not line.startswith("#")}


def test_the_unit_for_systemd_219_has_only_what_it_knows():
    known = """Description After RequiresMountsFor Type ExecStart User Group SyslogIdentifier Restart RestartSec
        RestartPreventExitStatus TimeoutStartSec TimeoutStopSec KillMode Delegate LimitNOFILE UMask WantedBy
        CapabilityBoundingSet ReadWriteDirectories NoNewPrivileges ProtectSystem PrivateDevices
        RestrictAddressFamilies SystemCallArchitectures ExecReload"""
    assert directives(unit_text(Installation(None), 219, sandbox=True)) <= set(known.split())
    assert {"SystemCallFilter", "RestrictNamespaces"} <= directives(unit_text(Installation(None), 247, sandbox=True))


def test_a_prefix_stays_text_in_the_unit():
    unit = unit_text(Installation(Path("/srv/100% 代理")), 257, sandbox=True)
    assert 'ExecStart=/usr/bin/env /bin/sh "/srv/100%% 代理/bin/ferry" serve' in unit.splitlines()
