import pytest


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    folder = tmp_path / "workspace"
    folder.mkdir()
    monkeypatch.setenv("FERRY_WORKSPACE", str(folder))
    return folder
