import pytest

from tests.tools.mcp.bench import Bench


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """On a busy machine too, starting waits for every catalogue."""
    monkeypatch.setattr("ferry.tools.mcp.servers.START_SECONDS", 600)


@pytest.fixture
def bench(image, tmp_path):
    return Bench(image, tmp_path)
