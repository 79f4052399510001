"""The Vulkan back end from the build to an answer, on Debian 12's own lavapipe. `scripts/try-vulkan` runs it."""

import json

from ferry_builder.starter import STARTER
from tests.builder.projects import ferry, project
from tests.hosts.machines import booted, eventually
from tests.release.shipyard import ok

BUNDLE = """
[engine]
backends = ["vulkan"]
[model]
source = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
context = 2048
[servers.shell]
path = "{starter}/servers/shell"
requirements = "{starter}/servers/shell/requirements.txt"
command = "python"
args = ["-m", "shell"]
workspace = "write"
allow = ["*"]
"""
# With an upstream, the local model reads no prompt ahead, which would take lavapipe minutes.
SITE = '[[upstreams]]\nurl = "http://127.0.0.1:9/v1"\nmodel = "down"\n'
QUESTION = {"model": "default", "max_tokens": 8, "messages": [{"role": "user", "content": "The capital of France?"}]}


def test_the_model_runs_on_the_hosts_driver_and_on_the_cpu_once_that_fails(tmp_path):
    folder = project(tmp_path / "project", BUNDLE.format(starter=STARTER))
    assert "skipped  gpu: not rehearsed" in ok(ferry(folder, "build"))
    [file] = folder.glob("images/*.run")
    listed = json.loads(file.with_suffix(".run.cdx.json").read_text())["components"]
    assert {"ggml-vulkan", "libvulkan1"} <= {each["name"] for each in listed if each.get("licenses")}
    with booted(tmp_path / "host", "bookworm", "mesa-vulkan-drivers", "curl") as host:

        def model():
            return json.loads(host.ok("ferry status --json"))["gateway"]["model"]

        def answer():
            headers = f"-H 'Content-Type: application/json' -H 'Authorization: Bearer {key}'"
            reply = host.ok(f"curl -sS {headers} -d @/question http://127.0.0.1:8600/v1/chat/completions")
            return json.loads(reply)["choices"][0]["message"]["content"]

        # llama.cpp passes over a device that is only a CPU, unless it is named.
        assert "The model runs on the CPU. Vulkan finds no GPU." in host.ok(f"sh {host.carry(file)} install")
        assert "DevicePolicy=closed" in host.ok("systemctl show ferry -p DevicePolicy")
        assert "char-nvidia* rw" in host.ok("systemctl show ferry -p DeviceAllow")
        host.write("/etc/ferry/site.toml", f"{SITE}[engine]\ndevices = [0]\n")
        host.write("/question", json.dumps(QUESTION | {"temperature": 0}))
        host.ok("systemctl restart ferry")
        key = host.ok("ferry key add admin").strip()

        assert "Paris" in answer()
        assert (model()["backend"], model()["gpu_layers"]) == ("vulkan", "31/31")
        assert "libvulkan_lvp.so" in host.ok(f"cat /proc/{model()['pid']}/maps")
        seen = host.ok("""ferry call mcp_shell__run '{"command": "echo /run/* /dev/*"}'""")
        assert "/dev/null" in seen and "drivers" not in seen and "/dev/dri" not in seen

        while (before := model())["backend"] == "vulkan":
            host.ok(f"kill -SEGV {before['pid']}")
            eventually(lambda: model()["pid"] not in (None, before["pid"]))
        assert "Paris" in answer()
        assert "FAILED   gpu: The model runs on the CPU. It failed on the GPU." in host.run("ferry doctor").stdout
