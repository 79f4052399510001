"""The decisions of a build for arm64 on x86-64. `scripts/try-arm64` makes a real one."""

from dataclasses import replace
from pathlib import Path

import pytest

from ferry.errors import FerryError, UsageError
from ferry_builder import engine, npm
from ferry_builder.debian.resolving import Apt
from ferry_builder.lockfile import LockSection, SectionKey, read_lock
from ferry_builder.locking import Locker
from ferry_builder.models.weights import model_recipe
from ferry_builder.project import load_project, read_bundle
from ferry_builder.python import wheels
from ferry_builder.starter import STARTER
from ferry_builder.target import host_architecture, target_architecture
from tests.builder.mirror import pin_of, wheel
from tests.builder.projects import project

pytestmark = pytest.mark.skipif(host_architecture() != "x86_64", reason="only x86-64 builds for another architecture")
SERVER = SectionKey("pypi", "servers.a")
BUNDLE = """
[model]
source = "hf:HuggingFaceTB/SmolLM3-3B"
[servers.a]
command = "one"
pypi = ["one"]
"""


def test_an_architecture_may_be_named_as_debian_does():
    assert [target_architecture(name) for name in (None, "amd64", "arm64")] == ["x86_64", "x86_64", "aarch64"]
    with pytest.raises(UsageError, match="takes x86_64 or aarch64"):
        target_architecture("riscv64")


def test_a_cross_lock_follows_the_native_one_and_shares_its_converted_model(tmp_path, context, mirror, monkeypatch):
    monkeypatch.setattr(Apt, "resolve", lambda apt, names, *_: [pin_of(apt._context.architecture.encode(), names[0])])
    for version in ("1.0", "2.0"):
        for architecture in ("x86_64", "aarch64"):
            mirror.publish(*wheel("one", version, f"cp313-cp313-manylinux_2_28_{architecture}"))
    folder = project(tmp_path / "p", BUNDLE)
    native = read_lock(STARTER / "bundle.lock", "x86_64")
    native[SERVER] = LockSection(wants=("one",), pins=(pin_of(b"", "one").model_copy(update={"version": "1.0"}),))
    # These would need the real indexes.
    given = {key: each for key, each in native.items() if key.owner in ("runtime", "console", "source.bubblewrap")}
    given |= {key: each for key, each in native.items() if key.kind == "models"}
    loaded = load_project(folder, read_bundle(folder), context.cache, "aarch64")
    cross, own = replace(context, architecture="aarch64"), replace(context, lock=native)
    Locker(loaded, cross, given, frozen=False, native=native).run()

    assert [pin.file for pin in cross.pins(SERVER)] == ["one-1.0-cp313-cp313-manylinux_2_28_aarch64.whl"]
    hosted = {key.owner: each.pins[0].hash for key, each in cross.lock.items() if key.owner.startswith("host.")}
    assert hosted["host.tools.cross-compiler"] == hosted["host.tools.emulator"] == pin_of(b"x86_64").hash
    assert hosted["host.system"] == native[SectionKey("debian", "system")].pins[0].hash
    assert cross.pins(SectionKey("debian", "system"))[0].hash == pin_of(b"aarch64").hash
    assert model_recipe(cross, loaded.models[0]).inputs == model_recipe(own, loaded.models[0]).inputs
    assert engine.engine_recipe(cross).inputs != engine.engine_recipe(own).inputs

    again = replace(cross, lock={}, host_lock={})
    Locker(loaded, again, cross.lock, frozen=True, native={}).run()
    assert again.lock == cross.lock
    with pytest.raises(FerryError, match="Run `ferry lock --arch aarch64`"):
        Locker(loaded, replace(cross, lock={}, host_lock={}), given, frozen=True, native=native).run()


def test_a_package_that_would_have_to_be_compiled_is_named(context, monkeypatch):
    pin = pin_of(b"", "native").model_copy(update={"file": "native-1.tar.gz"})
    cross = replace(context, architecture="aarch64", lock={SERVER: LockSection(wants=(), pins=(pin,))})
    monkeypatch.setattr(wheels, "_built", lambda _context, _pin, source: source)
    assert list(wheels.wheels_of(cross, SERVER, {"native": Path("native-1-py3-none-any.whl")}))
    with pytest.raises(FerryError, match=r"servers\.a: native 1 has no wheel for aarch64"):
        wheels.wheels_of(cross, SERVER, {"native": Path("native-1-cp313-cp313-linux_x86_64.whl")})


def test_each_architecture_may_have_its_own_folder_of_wheels(tmp_path, context):
    wheels = {each: wheel("one", tag=f"cp313-cp313-linux_{each}") for each in ("x86_64", "aarch64")}
    files = {f"{each}/{name}": content for each, (name, content) in wheels.items()}
    folder = project(tmp_path / "p", '[servers.a]\ncommand = "one"\nwheels = ["x86_64", "aarch64"]', files)
    for each in wheels:
        code = load_project(folder, read_bundle(folder), context.cache, each).code
        assert [file.name for one in code for file in one.local.values()] == [wheels[each][0]]


def test_npm_packages_are_those_of_the_target():
    listed = {
        f"node_modules/{cpu}": {"version": "1", "cpu": [cpu], "integrity": "sha1-AA=="} for cpu in ("x64", "arm64")
    }
    assert [pin.name for pin in npm.pins_in({"packages": listed}, "aarch64")] == ["arm64"]


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('[model]\n[engine]\nbackends = ["cuda"]', "cannot be compiled for aarch64"),
        ('[servers.a]\ncommand = "one"\nwheels = ["own"]', "has no wheel for Linux and Python 3.13 on aarch64"),
    ],
)
def test_what_suits_only_the_builder_is_refused_at_once(tmp_path, context, toml, message):
    name, content = wheel("one", tag="cp313-cp313-linux_x86_64")
    folder = project(tmp_path / "p", toml, {f"own/{name}": content})
    with pytest.raises(UsageError, match=message):
        load_project(folder, read_bundle(folder), context.cache, "aarch64")
