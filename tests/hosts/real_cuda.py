"""The CUDA back end on a host with no GPU: it loads, and says why it is not used. `scripts/try-cuda` runs it."""

import json
import os
import re
from pathlib import Path

from tests.builder.projects import ferry, project
from tests.hosts.machines import booted, eventually
from tests.release.shipyard import ok

# PTX for the oldest GPU is the least that can be compiled.
BUNDLE = """
[engine]
backends = ["cuda", "vulkan"]
cuda_architectures = ["75-virtual"]
[model]
source = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
context = 2048
"""
NEEDS = """
cd /opt/ferry/releases/current/root
LD_TRACE_LOADED_OBJECTS=1 usr/lib/*-linux-gnu/ld-linux* --inhibit-cache \
    --library-path "$(echo usr/lib/*-linux-gnu):ferry/engine" ferry/backends/cuda/libggml-cuda.so
"""


def test_the_library_loads_and_the_model_stays_on_the_cpu_for_a_reason_that_is_told(tmp_path):
    folder = project(tmp_path / "project", BUNDLE)
    assert "skipped  gpu: not rehearsed" in ok(ferry(folder, "build"))
    [file] = folder.glob("images/*.run")
    listed = {each["name"]: each for each in json.loads(file.with_suffix(".run.cdx.json").read_text())["components"]}
    assert {name: each["licenses"] for name, each in listed.items() if re.match("nvidia|ggml-cuda", name)} == {
        "ggml-cuda": [{"expression": "MIT"}],
        "nvidia-cublas": [{"expression": "LicenseRef-NVIDIA-Proprietary"}],
        "nvidia-cuda-runtime": [{"expression": "LicenseRef-NVIDIA-Proprietary"}],
    }
    assert "LICENSE.nvidia-cublas" in file.with_suffix(".run.html").read_text()
    with booted(tmp_path / "host", "bookworm", "mesa-vulkan-drivers", "curl") as host:

        def model():
            return json.loads(host.ok("ferry status --json"))["gateway"]["model"]

        def expect(by_check, by_service):
            eventually(lambda: model()["state"] == "ready")
            said = [host.ok(command) for command in (f"sh {carried} check", "ferry status", "ferry doctor")]
            print(*said, sep="\n")
            assert by_check in said[0] and by_service in said[1] and by_service in said[2]
            assert model()["backend"] == "cpu" and "ok       model: " in said[2]

        carried = host.carry(file)
        host.ok(f"sh {carried} install")
        print(file.stat().st_size, host.ok("ls -l /opt/ferry/releases/current/root/ferry/backends/cuda"))
        assert re.findall(r"(\S+) => not found", host.ok(NEEDS)) == ["libcuda.so.1"]
        expect("shows no GPU", "no NVIDIA driver")

        for driver in map(Path, os.environ.get("LIBCUDA", "").splitlines()):
            host.ok(f"rm -f /usr/local/lib/libcuda*; cp {host.carry(driver)} /usr/local/lib; ldconfig")
            host.ok("systemctl restart ferry")
            if int(driver.name.split(".")[2]) < 580:
                expect("too old for CUDA 13", "too old for CUDA 13")
            else:
                expect("shows no GPU", "CUDA finds no GPU")

        host.write("/etc/ferry/site.toml", '[[upstreams]]\nurl = "http://127.0.0.1:9/v1"\nmodel = "down"\n')
        host.ok("printf '[engine]\\ndevices = [0]\\n' >>/etc/ferry/site.toml; systemctl restart ferry")
        eventually(lambda: model()["state"] == "ready")
        assert model()["backend"] == "vulkan"
