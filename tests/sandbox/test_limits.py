import pytest

from ferry.sandbox.limits import Limits, delegated_cgroup
from ferry.settings.tools import Grants


async def test_too_much_memory_ends_the_sandbox_and_names_the_setting(rig):
    done = await rig.python("import time; held = b'x' * (200 << 20); time.sleep(600)", memory_mb=64)
    assert done.status != 0
    assert "more than 64 MB of memory. Raise memory_mb under [servers.probe]" in done.stderr


async def test_address_space_that_is_only_reserved_does_not_count(rig):
    done = await rig.python(
        "import mmap, time; m = mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE, 0); time.sleep(0.5)", memory_mb=64
    )
    assert (done.status, done.stderr) == (0, "")


async def test_too_many_processes_end_the_sandbox(rig):
    done = await rig.sh("for n in $(seq 20); do sleep 600 & done; wait", processes=10)
    assert "more than 10 processes" in done.stderr


async def test_endless_output_ends_the_sandbox(rig, monkeypatch):
    monkeypatch.setattr("ferry.sandbox.sandboxes.MAX_OUTPUT", 2 << 20)
    done = await rig.sh("yes")
    assert len(done.stdout) <= 2 << 20
    assert "more than 2 MB of output" in done.stderr


async def test_scratch_space_and_single_files_are_bounded(rig):
    rig.configure(service={"max_workspace_mb": 20})
    done = await rig.sh("head -c 30M /dev/zero > /tmp/a; head -c 30M /dev/zero > b", memory_mb=32, workspace="write")
    assert "No space left" in done.stderr
    assert (rig.workspace() / "b").stat().st_size == 20 << 20


def test_status_names_the_limits_that_the_kernel_does_not_enforce(rig):
    assert rig.sandboxes.status()["not_enforced"] == ["memory", "processes"]


@pytest.mark.parametrize(
    ("own", "controllers", "used"),
    [
        ("system.slice/ferry.service", "cpu memory pids", True),
        ("system.slice/ferry.service/service", "memory pids", True),
        ("system.slice/ferry.service", "pids", False),
        ("user.slice/session-4.scope", "memory pids", False),
    ],
)
def test_only_a_cgroup_of_ferrys_own_is_used(tmp_path, own, controllers, used):
    unit = tmp_path / own.removesuffix("/service")
    unit.mkdir(parents=True)
    (unit / "cgroup.controllers").write_text(controllers)
    (unit / "cgroup.procs").write_text("12\n")
    (tmp_path / "listing").write_text(f"4:memory:/elsewhere\n0::/{own}\n")
    assert delegated_cgroup(tmp_path, tmp_path / "listing") == (unit if used else None)
    assert (unit / "cgroup.subtree_control").exists() == used


def test_a_cgroup_gets_the_limits_and_tells_which_was_hit(tmp_path):
    limits = Limits("servers.a", Grants(memory_mb=100, processes=7), tmp_path)
    assert (limits.cgroup / "memory.max").read_text() == str(100 << 20)
    assert (limits.cgroup / "pids.max").read_text() == "7"
    (limits.cgroup / "memory.events").write_text("max 3\noom 0\noom_kill 0\n")
    assert limits.exceeded() is None
    (limits.cgroup / "memory.events").write_text("max 9\noom 1\noom_kill 1\n")
    assert "100 MB" in limits.exceeded()
