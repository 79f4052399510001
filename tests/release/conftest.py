import shutil

import pytest

from tests.release.shipyard import Shipyard, Target, ok


@pytest.fixture
def yard(tmp_path):
    return Shipyard(tmp_path / "yard")


@pytest.fixture
def target(tmp_path):
    yield Target(tmp_path / "opt/agent")
    shutil.rmtree(tmp_path / "opt", ignore_errors=True)


@pytest.fixture
def first(yard, target):
    """A tiny release, version 1.0.0, which is installed on `target`."""
    file = yard.build()
    ok(target.install(file, "--no-checks"))
    return file
