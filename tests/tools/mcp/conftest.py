import pytest

from tests.tools.mcp.bench import Bench


@pytest.fixture
def bench(image, tmp_path):
    return Bench(image, tmp_path)
