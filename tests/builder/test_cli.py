import hashlib
import json
import os
import site
import subprocess
import sys
import tomllib

import pytest
from uv import find_uv_bin

from ferry_builder import trees
from ferry_builder.models.weights import model_of
from ferry_builder.project import read_bundle
from ferry_builder.starter import CONTENT, STARTER, Preset, start_project
from ferry_builder.target import host_architecture
from tests.builder.mirror import wheel
from tests.builder.projects import SKILL, ferry, project
from tests.image import image_of

RUN = f"images/small-1.0.0-{host_architecture()}.run"


@pytest.mark.parametrize(
    ("words", "source"),
    [([], "Qwen3.5-4B-Q4_K_M.gguf"), (["--model", "smollm2"], "SmolLM2-1.7B-Instruct"), (["--model", "none"], "")],
)
def test_init_writes_the_starter_with_the_chosen_model(tmp_path, words, source):
    assert ferry(tmp_path, "init", "new", *words).returncode == 0
    written, starter = (tomllib.loads((folder / "bundle.toml").read_text()) for folder in (tmp_path / "new", STARTER))
    assert written.pop("model", {}).get("source", "").rpartition("/")[2] == source
    assert written == {key: value for key, value in starter.items() if key != "model"}


def test_the_default_model_has_its_makers_sampling(tmp_path):
    assert ferry(tmp_path, "init").returncode == 0
    model = read_bundle(tmp_path).model
    assert (model.temperature, model.top_p, model.top_k, model.min_p, model.presence_penalty) == (0.7, 0.8, 20, 0, 1.5)


@pytest.mark.parametrize(("preset", "model"), [(Preset.GPU_24, "Qwen3.5-27B"), (Preset.GPU_80, "Qwen3.5-122B")])
def test_a_preset_for_a_gpu_has_both_back_ends_and_leaves_the_context_to_the_card(tmp_path, preset, model):
    start_project(tmp_path, preset)
    bundle = read_bundle(tmp_path)
    assert bundle.engine.backends == ("cuda", "vulkan") and "context" not in bundle.model.model_fields_set
    assert model in bundle.model.source and model_of("model", bundle.model, tmp_path).source.is_gguf


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "AGENT.md").write_text("ours")
    done = ferry(tmp_path, "init")
    assert (done.returncode, os.listdir(tmp_path)) == (1, ["AGENT.md"])  # noqa: PTH208
    assert "AGENT.md already exists" in done.stderr


@pytest.mark.parametrize(
    ("toml", "words", "message"),
    [
        ("[modle]", [], 'Did you mean "model"?'),
        ("", ["elsewhere"], "ferry init"),
        ("", ["--split", "big"], "--split takes a size"),
    ],
)
def test_wrong_usage_exits_with_2_and_no_traceback(tmp_path, toml, words, message):
    done = ferry(project(tmp_path / "p", toml), "build", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_another_folder_mask_zone_and_time_give_the_same_bytes_with_no_network(tmp_path):
    first, second = (project(tmp_path / name, "", {"skills/greet/SKILL.md": SKILL}) for name in ("one", "另一个 two"))
    assert ferry(first, "build", "--no-rehearse").returncode == 0
    (second / "bundle.lock").write_bytes((first / "bundle.lock").read_bytes())
    os.utime(second / "skills/greet/SKILL.md", (0, 0))
    options = ["--no-rehearse", "--offline", "--locked", "--json"]
    done = ferry(second, "build", *options, umask=0o077, TZ="Asia/Tokyo", all_proxy="http://127.0.0.1:9")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["sha256"] == hashlib.sha256((first / RUN).read_bytes()).hexdigest()
    for suffix in (".cdx.json", ".html"):
        assert (first / f"{RUN}{suffix}").read_bytes() == (second / f"{RUN}{suffix}").read_bytes()
    assert list(second.glob("wheels/runtime/pydantic_core-*-cp313-*.whl"))


def test_lock_upgrade_prints_what_moved(tmp_path):
    folder = project(tmp_path / "p", '[funcs]\npypi = ["idna==3.7"]', {"funcs/a.py": ""})
    assert ferry(folder, "lock").returncode == 0
    for name in ("bundle.toml", "bundle.lock"):
        (folder / name).write_text((folder / name).read_text().replace('"idna==3.7"', '"idna<3.9"'))
    assert ferry(folder, "lock").stdout == "bundle.lock is up to date.\n"
    assert "funcs (pypi): idna 3.7 -> 3.8\n" in ferry(folder, "lock", "--upgrade").stdout


def test_a_server_that_fetches_on_first_use_fails_the_rehearsal_and_leaves_no_file(tmp_path, mirror):
    mirror.files["/tokenizer"] = b"here"
    name, content = wheel("fetcher", source=f"import urllib.request\nurllib.request.urlopen('{mirror.url}/tokenizer')")
    toml = '[servers.fetcher]\ncommand = "fetcher"\nwheels = ["own"]\nnetwork = ["127.0.0.1"]'
    done = ferry(project(tmp_path / "p", toml, {f"own/{name}": content}), "build")
    assert done.returncode == 1
    assert "FAILED   server fetcher" in done.stderr
    assert "urllib.error" in done.stderr
    assert not list((tmp_path / "p").glob("images/*.run*"))
    assert not mirror.requests


def test_the_build_shows_each_check_and_warns_about_a_func_with_no_description(tmp_path):
    func = "import ferry\n\n@ferry.func\ndef double(number: int) -> int:\n    return number * 2\n"
    toml = '[[checks]]\ncall = "double"\narguments = { number = 21 }\nexpect = "42"'
    done = ferry(project(tmp_path / "p", toml, {"funcs/double.py": func}), "build")
    assert done.returncode == 0, done.stderr
    assert "ok       call double: 42" in done.stdout
    assert "warning: double" in done.stdout
    assert "call double" in (tmp_path / "p" / f"{RUN}.html").read_text()


def test_the_wheel_inits_and_builds_outside_the_checkout(tmp_path):
    uv = [find_uv_bin(), "--quiet", "--offline", "--no-cache"]
    # By way of the source archive, which must hold all that the wheel needs.
    subprocess.run([*uv, "build", "--no-build-isolation", "-p", sys.executable, "-o", tmp_path, STARTER], check=True)
    subprocess.run([*uv, "venv", "-p", sys.executable, tmp_path / "venv"], check=True)
    subprocess.run([*uv, "pip", "install", "--no-deps", "-p", tmp_path / "venv", *tmp_path.glob("*.whl")], check=True)
    # This lends it the libraries. The checkout itself is on no path.
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "libraries.pth").write_text(site.getsitepackages()[0])
    (tmp_path / "venv/bin/uv").symlink_to(find_uv_bin())
    installed = {"command": [tmp_path / "venv/bin/ferry"]}

    assert ferry(tmp_path, "init", "new", "--model", "smollm3", **installed).returncode == 0
    expected = trees.project_files(STARTER, [each for each in STARTER.iterdir() if each.name not in CONTENT])
    assert trees.content_of(trees.project_files(tmp_path / "new", [tmp_path / "new/.gitignore"])) == trees.content_of(
        expected
    )

    done = ferry(project(tmp_path / "p"), "build", "--no-rehearse", **installed)
    assert done.returncode == 0, done.stderr
    manifest = json.loads((tmp_path / "p" / f"{RUN}.manifest.json").read_text())
    assert {part["id"] for part in manifest["parts"]} == {part.file.part.id for part in image_of(tmp_path / "p").parts}
