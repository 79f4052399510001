"""These ask the machine's own Debian mirror."""

import pytest

from ferry_builder.debian.groups import PACKAGES
from ferry_builder.lockfile import LockSection, read_lock, render_lock
from ferry_builder.target import host_architecture
from tests.builder.mirror import pin_of
from tests.builder.projects import ferry, project, run_in
from tests.image import image_of, starter_image


def with_departed_package(folder):
    """A project whose lock pins a version of `hello` that no mirror has."""
    lock = image_of(project(folder)).context.lock
    pin = pin_of(b"departed", "hello").model_copy(update={"file": "pool/main/h/hello/hello_1_all.deb"})
    project(folder, '[system]\npackages = ["hello"]')
    (folder / "bundle.lock").write_text(
        render_lock(lock | {PACKAGES: LockSection(wants=("hello",), pins=(pin,))}, host_architecture())
    )
    return lock


def test_a_package_that_left_the_mirror_is_locked_again_alone(tmp_path):
    before = with_departed_package(tmp_path / "p")
    done = ferry(tmp_path / "p", "build", "--no-rehearse")
    assert done.returncode == 0, done.stderr
    assert "hello 1 has left the Debian mirror" in done.stderr
    after = read_lock(tmp_path / "p/bundle.lock", host_architecture())
    assert {key for key in after if after[key] != before.get(key)} == {PACKAGES}
    assert run_in(image_of(tmp_path / "p"), "hello") == "Hello, world!"


def test_under_locked_it_fails_and_names_a_snapshot(tmp_path):
    with_departed_package(tmp_path / "p")
    lock = (tmp_path / "p/bundle.lock").read_text()
    done = ferry(tmp_path / "p", "build", "--locked")
    assert done.returncode == 1
    assert "under [mirrors] to a snapshot" in done.stderr
    assert (tmp_path / "p/bundle.lock").read_text() == lock


def test_an_unknown_package_is_a_wrong_setting(tmp_path):
    done = ferry(project(tmp_path / "p", '[system]\npackages = ["no-such-thing"]'), "lock")
    assert done.returncode == 2
    assert "no-such-thing" in done.stderr
    assert "[system] packages" in done.stderr


def test_what_packages_leave_to_their_scripts_is_in_the_image():
    script = (
        "import ctypes.util, ssl, subprocess, zoneinfo\n"
        "print(ctypes.util.find_library('nss3'), zoneinfo.ZoneInfo('PRC'),"
        " ssl.create_default_context().cert_store_stats()['x509_ca'] > 50,"
        " subprocess.getoutput('awk BEGIN{print\\ 1}'))"
    )
    assert run_in(starter_image(), "python", "-W", "ignore", "-c", script) == "libnss3.so PRC True 1"


@pytest.mark.parametrize("program", ["/usr/lib/chromium/chromium-headless-shell", "/usr/bin/node", "/usr/bin/git"])
def test_no_program_lacks_a_library(program):
    libraries = run_in(starter_image(), "ldd", program)
    assert "libc.so.6" in libraries
    assert "not found" not in libraries


def test_no_link_in_the_image_leads_to_the_host():
    links = [path for part in starter_image().parts for path in part.tree.rglob("*") if path.is_symlink()]
    assert links
    assert not [link for link in links if link.readlink().is_absolute()]
