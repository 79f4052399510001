import pytest

from ferry.errors import FerryError, UsageError
from ferry_builder.cache import Cache
from ferry_builder.project import load_project, read_bundle
from tests.builder.mirror import wheel
from tests.builder.projects import SKILL, project

SERVER = '[servers.a]\ncommand = "a"\n'


def load(tmp_path, toml="", files=None):
    folder = project(tmp_path / "project", toml, files)
    return load_project(folder, read_bundle(folder), Cache(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('[agent]\ninstructions = "RULES.md"', r"agent.instructions: .*RULES.md does not exist"),
        ('[skills]\npaths = ["skills"]', "skills.paths: .* does not exist"),
        (SERVER + 'path = "gone"', "servers.a.path: .* does not exist"),
        (SERVER + 'wheels = ["."]', "servers.a.wheels: .* has no wheel"),
        (SERVER + 'pypi = ["--index-url x"]', "is not a requirement"),
        (SERVER + 'pypi = ["git+https://git.example/a"]', "pip wheel"),
        ('[servers.a]\ncommand = "uvx"\nargs = ["mcp-server-time"]', "downloads when it starts.*`pypi`"),
        ('[model]\nsource = "hf:one-word"', "model.source: .* names no repository"),
        ('[model]\nsource = "gone.gguf"', "does not exist"),
        ('[model]\nsource = "bundle.toml"', "is not a GGUF"),
        ('[model]\nsource = "."', "has no safetensors"),
        ('[model]\nprojector = "hf:a/b"', "must name one GGUF"),
        ('[engine]\nbackends = ["vulkan"]', "there is no .model"),
        ('[model]\nsource = "hf:a/b/c.gguf"\nquantize = "Q8_0"', "for safetensors only"),
        ('[embedding]\nsource = "hf:a/b"\nquantize = "Q4"', "embedding.quantize: .* Q4_K_M"),
    ],
)
def test_a_slip_is_named_before_any_work(tmp_path, toml, message):
    with pytest.raises(UsageError, match=f"bundle.toml: .*{message}"):
        load(tmp_path, toml)


@pytest.mark.parametrize(
    ("toml", "files", "needs"),
    [
        ("", {}, (False, False, False)),
        ('[model]\npath = "brought.gguf"', {}, (True, False, False)),
        ('[servers.b]\npreset = "playwright"', {}, (False, True, False)),
        (SERVER + 'npm = ["a"]', {}, (False, False, True)),
        ("", {"skills/greet/SKILL.md": SKILL, "skills/greet/scripts/a.mjs": ""}, (False, False, True)),
    ],
)
def test_the_engine_the_browser_and_node_come_only_when_needed(tmp_path, toml, files, needs):
    loaded = load(tmp_path, toml, files)
    assert (loaded.needs_engine, loaded.needs_browser, loaded.needs_node) == needs


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_requirements_are_read_as_windows_saves_them(tmp_path, encoding):
    files = {"needs.txt": "b==1  # why\r\n-r more.txt\r\n".encode(encoding), "more.txt": "a\n"}
    assert load(tmp_path, SERVER + 'requirements = "needs.txt"', files).code[0].requirements == ("a", "b==1")


def test_of_a_folder_of_wheels_the_newest_that_suit_the_image_are_taken(tmp_path):
    wheels = [wheel("a", "1.9"), wheel("a", "1.10"), wheel("a", "2", "cp313-cp313-win_amd64")]
    loaded = load(tmp_path, SERVER + 'wheels = ["own"]', {f"own/{name}": content for name, content in wheels})
    assert [file.name for file in loaded.code[0].local.values()] == ["a-1.10-py3-none-any.whl"]


def test_a_server_at_the_top_of_the_project_takes_no_build_output_and_no_secret(tmp_path):
    files = dict.fromkeys(["server.py", "images/old.run", "wheels/runtime/a.whl", "secrets.env", ".env"], "")
    assert list(load(tmp_path, SERVER + 'path = "."', files).code[0].files) == ["server.py"]


def test_a_skill_that_does_not_load_stops_the_build_with_its_file_and_line(tmp_path):
    with pytest.raises(FerryError, match=r"bad/SKILL\.md:1"):
        load(tmp_path, "", {"skills/bad/SKILL.md": "---\nname: bad\n"})


def test_a_skill_cannot_carry_off_a_file_from_outside_the_project(tmp_path):
    (tmp_path / "private").write_text("key")
    (tmp_path / "project/skills/greet").mkdir(parents=True)
    (tmp_path / "project/skills/greet/notes.md").symlink_to(tmp_path / "private")
    with pytest.raises(FerryError, match="outside the project"):
        load(tmp_path, "", {"skills/greet/SKILL.md": SKILL})


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        ('[servers.a]\ncommand = "python"\nlends = ["skills"]', "no Python packages to lend"),
        (
            "".join(f'[servers.{name}]\ncommand = "x"\npypi = ["idna"]\nlends = ["servers.c"]\n' for name in "ab")
            + '[servers.c]\ncommand = "python"',
            "of both a and b",
        ),
        ('[servers.a]\ncommand = "x"\nundoable = true\nnetwork = ["*"]', "what is sent cannot be undone"),
    ],
)
def test_a_loan_or_a_promise_that_cannot_hold_is_refused(tmp_path, tables, said):
    with pytest.raises(UsageError, match=said):
        load(tmp_path, tables)
