"""A local model that cannot be loaded. Those that can are in test_real_model.py."""

import pytest

from ferry.gateway.faults import UnavailableError
from ferry.settings.layout import Layout
from tests.gateway.gateways import gateway_of, hear, upstream


@pytest.fixture
def layout(tmp_path):
    return Layout(tmp_path, tmp_path, tmp_path, tmp_path)


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "cannot be read"), (b"", "not a whole GGUF"), (b"<html>", "not a whole GGUF"), (b"GGUF\3", "not a whole")],
)
async def test_a_missing_or_damaged_model_is_named(layout, tmp_path, content, words):
    file = tmp_path / "carried.gguf"
    if content is not None:
        file.write_bytes(content)
    async with gateway_of(layout=layout, model={"path": str(file)}) as gateway:
        with pytest.raises(UnavailableError, match=f"carried.gguf .*{words}"):
            await hear(gateway)
        (check,) = await gateway.checks()
        assert (check.status, gateway.ready, gateway.status()["model"]["state"]) == ("failed", False, "failed")


async def test_falling_back_to_the_local_model_can_be_turned_off(layout, model):
    tables = {"model": {"path": "absent.gguf"}, "gateway": {"local_fallback": False}}
    async with gateway_of(upstream(model.fail(500, "boom")), layout=layout, **tables) as gateway:
        with pytest.raises(UnavailableError, match=r"boom\.$"):
            await hear(gateway)
        assert gateway.status()["model"] is None
