import io

import pytest
from rich.console import Console

from ferry.settings.build import Mirrors
from ferry_builder.cache import Cache
from ferry_builder.context import BuildContext
from ferry_builder.progress import BuildProgress
from tests.builder.mirror import serving


@pytest.fixture
def mirror():
    with serving() as server:
        yield server


@pytest.fixture
def context(tmp_path, mirror):
    """An empty cache, and no source but the test's own mirror."""
    mirrors = Mirrors(
        debian=mirror.url, pypi=f"{mirror.url}/simple", npm=mirror.url, huggingface=mirror.url, modelscope=mirror.url
    )
    return BuildContext(Cache(tmp_path / "cache"), BuildProgress(Console(file=io.StringIO())), mirrors)
