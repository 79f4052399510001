import pytest

from ferry_builder.target import host_architecture
from tests.builder.projects import run_in

pytestmark = pytest.mark.full

OLDEST = {"x86_64": "x64", "aarch64": "armv8.0_1"}


def test_the_engine_has_kernels_for_old_and_new_cpus_and_picks_one_at_start(with_models):
    variants = [name for name in run_in(with_models, "ls", "/ferry/engine").split() if name.startswith("libggml-cpu-")]
    assert f"libggml-cpu-{OLDEST[host_architecture()]}.so" in variants
    assert len(variants) > 6
    bench = "/ferry/engine/llama-bench -m /ferry/models/chat.gguf -p 0 -n 1 -r 1 2>&1"
    assert "loaded CPU backend from /ferry/engine/libggml-cpu-" in run_in(with_models, "sh", "-c", bench)


def test_the_engine_needs_no_library_that_the_image_lacks(with_models):
    libraries = run_in(with_models, "sh", "-c", "ldd /ferry/engine/llama-server /ferry/engine/*.so")
    assert "libgomp.so" in libraries
    assert "not found" not in libraries
