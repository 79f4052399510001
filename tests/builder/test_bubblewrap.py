"""What becomes of a build that has no source of bubblewrap. tests/release runs the compiled one as on an old kernel."""

import io
from dataclasses import replace

import pytest
from rich.console import Console

from ferry.release.format.manifest import BUBBLEWRAP
from ferry_builder.bubblewrap import SOURCE
from ferry_builder.building import make_image
from ferry_builder.debian.groups import BUBBLEWRAP_TOOLS
from ferry_builder.lockfile import read_lock, render_lock
from ferry_builder.locking import Locker
from ferry_builder.progress import BuildProgress
from ferry_builder.project import load_project, read_bundle
from ferry_builder.target import host_architecture
from tests.builder.projects import project
from tests.image import CACHE, image_of


@pytest.fixture
def earlier(tmp_path):
    """A project whose lock is as Ferry wrote it before it compiled bubblewrap."""
    folder = project(tmp_path / "p")
    lock = {key: pins for key, pins in image_of(folder).context.lock.items() if key not in (SOURCE, BUBBLEWRAP_TOOLS)}
    (folder / "bundle.lock").write_text(render_lock(lock, host_architecture()))
    return load_project(folder, read_bundle(folder), CACHE)


@pytest.mark.parametrize("frozen", [True, False], ids=["--locked", "--offline"])
def test_a_lock_that_may_not_change_gets_debians_binary_and_a_warning(earlier, context, frozen):
    said, lock = io.StringIO(), earlier.lock_file.read_text()
    context = replace(context, cache=CACHE, progress=BuildProgress(Console(file=said)), offline=not frozen)
    trees = {part.name: part.tree for part in make_image(earlier, context, frozen=frozen).parts}
    assert (trees["bubblewrap"] / BUBBLEWRAP).read_bytes() == (trees["system"] / "usr/bin/bwrap").read_bytes()
    assert "needs Linux 5.6 or later. For older kernels, run `ferry lock`" in said.getvalue()
    assert earlier.lock_file.read_text() == lock


def test_a_mirror_without_sources_leaves_the_lock_as_it_is_and_warns(earlier, context):
    said, lock = io.StringIO(), read_lock(earlier.lock_file, host_architecture())
    context = replace(context, progress=BuildProgress(Console(file=said)))
    Locker(earlier, context, lock, frozen=False).run()
    assert context.lock == lock
    assert "need a mirror with source packages" in said.getvalue()
