import pytest

from tests.sandbox.rig import Rig


@pytest.fixture
def rig(image, tmp_path):
    return Rig(image, tmp_path)
