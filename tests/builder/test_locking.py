import re
import tomllib
from dataclasses import replace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ferry.errors import FerryError
from ferry_builder.building import lock_project
from ferry_builder.lockfile import SectionKey, read_lock
from ferry_builder.locking import Locker
from ferry_builder.project import load_project, read_bundle
from ferry_builder.runtime import PINS
from ferry_builder.starter import STARTER
from ferry_builder.target import host_architecture
from tests.builder.mirror import wheel
from tests.builder.projects import project

A, B = '[servers.a]\ncommand = "a"\npypi = ["one"]\n', '[servers.b]\ncommand = "b"\npypi = ["one"]\n'


def lock(folder, context, toml, **options):
    if not folder.exists():
        project(folder)
    (folder / "bundle.toml").write_text(f'[bundle]\nname = "a"\nversion = "1"\n{toml}')
    moved = lock_project(load_project(folder, read_bundle(folder), context.cache), context, **options)
    return moved, read_lock(folder / "bundle.lock", host_architecture())


def versions(section):
    return {pin.name: pin.version for pin in section.pins}


def test_the_starters_lock_fits_it_and_holds_no_address(context):
    pinned = read_lock(STARTER / "bundle.lock", "x86_64")
    Locker(load_project(STARTER, read_bundle(STARTER), context.cache), context, pinned, frozen=True).run()
    assert context.lock == pinned
    assert "://" not in (STARTER / "bundle.lock").read_text()


def test_the_hash_pins_cover_pyproject():
    """If this fails, run scripts/pin."""
    text = (STARTER / "pyproject.toml").read_text()
    declared = tomllib.loads(text)
    needed, groups = declared["project"]["dependencies"], declared["dependency-groups"]
    for file, wanted in {
        PINS: [each for each in needed if f'"{each}"' in text.partition("# The connected side only")[0]],
        STARTER / "requirements/build.txt": [*needed, *groups["checkout"]],
        STARTER / "requirements/dev.txt": [*needed, *groups["checkout"], *groups["dev"]],
    }.items():
        pinned = dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", file.read_text()))
        for requirement in map(Requirement, wanted):
            assert pinned[canonicalize_name(requirement.name)] in requirement.specifier


def test_adding_a_server_moves_no_other_pin(tmp_path, context, mirror):
    mirror.publish(*wheel("one", "1.0"))
    _, before = lock(tmp_path / "p", context, A)
    mirror.publish(*wheel("one", "2.0"))
    moved, after = lock(tmp_path / "p", context, A + B)
    assert versions(after.pop(SectionKey("pypi", "servers.b"))) == {"one": "2.0"}
    assert after == before
    assert moved == ["servers.b (pypi): added, 1 pinned"]


def test_adding_a_package_to_a_server_keeps_its_other_versions(tmp_path, context, mirror):
    mirror.publish(*wheel("one", "1.0"))
    lock(tmp_path / "p", context, A)
    mirror.publish(*wheel("one", "2.0"))
    mirror.publish(*wheel("two", "1.0"))
    moved, _ = lock(tmp_path / "p", context, A.replace('"one"', '"one", "two"'))
    assert moved == ["servers.a (pypi): two 1.0 added"]


@pytest.mark.parametrize(("frozen", "message"), [(True, "--locked forbids"), (False, "--offline forbids")])
def test_a_lock_that_lacks_a_server_is_not_mended_when_locked_or_offline(tmp_path, context, mirror, frozen, message):
    folder = project(tmp_path / "p", A)
    loaded, pinned = (
        load_project(folder, read_bundle(folder), context.cache),
        read_lock(folder / "bundle.lock", "x86_64"),
    )
    with pytest.raises(FerryError, match=rf"no pins for servers\.a \(pypi\), and {message}"):
        Locker(loaded, replace(context, offline=not frozen), pinned, frozen=frozen).run()
    assert not mirror.requests
