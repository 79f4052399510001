import json
import shutil
import subprocess

import pytest

from ferry_builder.starter import STARTER
from tests.hosts.machines import eventually
from tests.release.shipyard import ok, run

pytestmark = [pytest.mark.full, pytest.mark.timeout(3000)]

OWN_MOUNTS = """
mount -t tmpfs tmpfs /run
if [ -d /sys/fs/cgroup/unified ]; then mount --bind /sys/fs/cgroup/unified /sys/fs/cgroup; fi
echo up; read -r _
"""
LIMITED = ["--network=none", "--cgroups=disabled", "--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"]


@pytest.fixture
def podman(tmp_path):
    """Podman with a store and a mount namespace of its own."""
    command = ["unshare", "--mount", "sh", "-ec", OWN_MOUNTS]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"up\n"
        inside = ["nsenter", "--target", holder.pid, "--mount", "podman", "--root", tmp_path / "store"]
        options = ["--runroot=/run/store", "--cgroup-manager=cgroupfs", "--events-backend=none"]
        try:
            yield lambda *words: run(*inside, *options, *words)
        finally:
            run(*inside, *options, "rm", "--force", "--all", "--time=0")
    # Podman's own cleanup may still be writing there.
    shutil.rmtree(tmp_path / "store", ignore_errors=True)


def test_the_container_runs_the_same_image_as_an_ordinary_user(lean, podman, tmp_path):
    lean.build(images=tmp_path / "context/images")
    shutil.copy(STARTER / "Containerfile", tmp_path / "context")
    ok(podman("build", "--isolation=chroot", "--format=docker", "--layers=false", "--tag=ferry", tmp_path / "context"))
    ok(podman("run", "--detach", "--name=ferry", *LIMITED, "--security-opt=unmask=/proc/*", "localhost/ferry"))
    eventually(lambda: podman("healthcheck", "run", "ferry").returncode == 0)
    assert ok(podman("exec", "ferry", "id", "-u")) == "10001\n"
    checks = json.loads(ok(podman("exec", "ferry", "ferry", "doctor", "--json")))
    assert {"name": "call mcp_time__get_current_time", "status": "ok"}.items() <= checks[-1].items()
    ok(podman("stop", "ferry"))
    assert ok(podman("inspect", "--format={{.State.ExitCode}}", "ferry")) == "0\n"
