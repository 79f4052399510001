"""An arm64 file from the build to an answer, on a booted kernel with 64 KB pages. `scripts/try-arm64` runs it."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path

from ferry_builder.lockfile import read_lock
from ferry_builder.virtual_machine import debian_machine
from tests.builder.projects import ferry, project
from tests.image import image_of
from tests.release.shipyard import ok

BUNDLE = """
[model]
source = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
context = 1024
[funcs]
allow = ["*"]
[[checks]]
call = "page_size"
"""
FUNCS = '''
import os

import ferry


@ferry.func
def page_size() -> str:
    """The size of a page of memory."""
    return str(os.sysconf("SC_PAGE_SIZE"))
'''
# With an upstream, the local model reads no prompt ahead, which would keep the emulator busy.
# That upstream's check fails, and so `doctor` and `upgrade` exit with 1.
SITE = '[[upstreams]]\nurl = "http://127.0.0.1:9/v1"\nmodel = "down"\n'
QUESTION = {"model": "default", "temperature": 0, "max_tokens": 8}
QUESTION["messages"] = [{"role": "user", "content": "The capital of France?"}]
TRIAL = """
set -ex
uname -rm
sh /media/*.run.001 install --prefix /rehearsal --no-service --no-checks --site /media/site.toml
PATH=/rehearsal/bin:$PATH
ferry serve &
until wget -qO /dev/null http://127.0.0.1:8600/healthz; do kill -0 $!; sleep 1; done 2>/dev/null
ferry doctor || true
wget -qO- --header "Authorization: Bearer $(ferry key add admin)" --header 'Content-Type: application/json' \
    --post-file /media/question http://127.0.0.1:8600/v1/chat/completions
echo
ferry upgrade /media/*.update || true
ferry verify
echo "The trial passed."
"""


def test_a_file_built_here_installs_answers_and_is_updated_with_64_kb_pages(tmp_path):
    folder = project(tmp_path / "project", BUNDLE, {"funcs/pages.py": FUNCS})
    ok(ferry(folder, "lock"))
    native = read_lock(folder / "bundle.lock", "x86_64")
    built = ferry(folder, "build", "--arch", "aarch64", "--split", "100M")
    print(built.stderr, built.stdout)
    assert "call page_size: 4096" in ok(built) and "skipped  model: not rehearsed" in built.stdout
    assert "cannot load" not in built.stderr
    assert read_lock(folder / "bundle.lock", "x86_64") == native

    volumes = sorted(folder.glob("images/*-aarch64.run.[0-9]*"))
    assert json.loads(ok(ferry(folder, "inspect", volumes[0], "--json")))["architecture"] == "aarch64"
    ok(ferry(folder, "verify", volumes[0]))
    settings = folder / "bundle.toml"
    settings.write_text(settings.read_text().replace('"1.0.0"', '"1.0.1"'))
    ok(ferry(folder, "build", "--arch", "aarch64", "--locked", "--no-rehearse", "--since", volumes[0]))
    [update] = folder.glob("images/*.update")
    assert update.stat().st_size < 1 << 20

    (site := tmp_path / "site.toml").write_text(SITE)
    (question := tmp_path / "question").write_text(json.dumps(QUESTION))
    machine = debian_machine(image_of(folder, architecture="aarch64").context)
    machine = replace(machine, kernel=Path(os.environ["ARM64_KERNEL"]), modules=())
    said = machine.run(TRIAL, [*volumes, update, site, question], tmp_path, 1 << 30)
    print(said.stderr, said.stdout)
    assert "The trial passed." in said.stdout
    assert set(re.findall(r"(?m)^FAILED +([^:]+)", said.stdout)) == {"upstream down"}
    assert "call page_size: 65536" in said.stdout and "on the CPU variant armv8.0_1" in said.stdout
    assert "Paris" in said.stdout and "Upgraded from 1.0.0" in said.stdout
