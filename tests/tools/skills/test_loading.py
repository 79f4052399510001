import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ferry.tools.skills.dependencies import dependencies_of
from ferry.tools.skills.finding import find_skills
from ferry.tools.skills.front_matter import parse_front_matter
from ferry.tools.skills.loading import load_skill
from ferry.tools.skills.skill import SkillError, named_in
from tests.tools.skills.folders import skill_text, write_skill


def load(tmp_path, text, files=None):
    return load_skill(write_skill(tmp_path, "demo", {"SKILL.md": text, **(files or {})}) / "SKILL.md")


def test_published_skills_load_as_pyyaml_reads_them(shared, tmp_path):
    public = shared / "cases/skills/public"
    found = find_skills([public], tmp_path)
    expected = json.loads((public / "expected.json").read_text(encoding="utf-8"))
    assert not found.refused
    assert {s.name: s.description for s in found.skills} == {e["name"]: e["description"] for e in expected}


def test_starter_skills_load_without_a_warning(tmp_path):
    found = find_skills([Path(__file__).parents[3] / "skills"], tmp_path)
    assert len(found.skills) == 4
    assert not found.refused
    assert not [warning for skill in found.skills for warning in skill.warnings]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + skill_text("demo"),
        skill_text("demo").replace("\n", "\r\n"),
        skill_text("demo").replace("\n", "\r"),
        "\n\n" + skill_text("demo").replace("---\n", "---  \n"),
        skill_text("demo", ">-\n  Does a\n  thing."),
        skill_text("demo", '"Does a\nthing."'),
        skill_text("demo", keys="\n# A comment\n"),
        skill_text("demo").replace("name: ", "name：").replace("description: ", "description:"),
    ],
)
def test_ways_of_saving_give_the_same_skill(tmp_path, text):
    skill = load(tmp_path, text)
    assert (skill.name, skill.description, skill.body, skill.warnings) == ("demo", "Does a thing.", "Do it well.", [])


@pytest.mark.parametrize(
    "description", ["Use when: it rains", "[Beta] does it", '"Quoted" and more', "@you", "[TODO: write]", "*all* of it"]
)
def test_a_description_that_is_not_yaml_is_read_as_text(tmp_path, description):
    skill = load(tmp_path, skill_text("demo", description, keys="triggers: [a, b]\n"))
    assert (skill.description, skill.triggers) == (description, ("a", "b"))
    assert [problem.line for problem in skill.problems] == [3]


@pytest.mark.parametrize(
    ("text", "name", "warning"),
    [
        (skill_text("Code_Review_Expert"), "Code_Review_Expert", ":2: a name should be"),
        (skill_text("PDF Tools"), "PDF-Tools", "It is called `PDF-Tools`"),
        (skill_text("../up"), "up", "It is called `up`"),
        (skill_text("周报"), "周报", "a name should be"),
        (skill_text("other"), "other", "same as the folder's"),
        ("---\ndescription: x\n---\nGo.", "demo", "after its folder"),
        (skill_text("demo", keys="trigger: x\n"), "demo", ":4: the unknown key `trigger` is ignored. Did you mean"),
        (skill_text("demo", "Sorts bug #12"), "demo", ":3: what follows ` #` is a comment"),
        (skill_text("demo", "x" * 1025), "demo", "1,025 characters"),
    ],
)
def test_departures_from_the_specification_warn(tmp_path, text, name, warning):
    skill = load(tmp_path, text)
    assert skill.name == name
    assert [each for each in skill.warnings if warning in each]


def test_the_description_is_counted_in_characters(tmp_path):
    assert load(tmp_path, skill_text("demo", "销" * 1024)).warnings == []


def test_a_lower_case_file_name_loads(tmp_path):
    folder = write_skill(tmp_path, "demo")
    (folder / "SKILL.md").rename(folder / "skill.md")
    [skill] = find_skills([tmp_path], tmp_path).skills
    assert "SKILL.md" in skill.warnings[0]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("---\nname: bad\ndescription: x\n\nDo it.\n", ":1: the front matter that opens here has no closing"),
        ("---\nname: bad\ndescription: x\n\n# Steps\n\nNote: go.\n\n---\nMore.", "start at line 5"),
        ("---\nname: bad\ndescription: x\n\nDo it.\n\n---\nMore.", "start at line 5"),
        ("# Only Markdown\n", ":1: has no front matter"),
        ("", ":1: has no front matter"),
        ("---\nname: bad\n---\nGo.", "no `description`"),
        (skill_text("bad", "周报").encode("gbk"), ":3: is not UTF-8"),
        pytest.param(skill_text("bad", body="x" * 2**20), "the limit is", id="huge"),
    ],
)
def test_a_broken_skill_is_refused_and_the_rest_load(tmp_path, text, reason):
    write_skill(tmp_path, "bad", {"SKILL.md": text})
    write_skill(tmp_path, "good")
    found = find_skills([tmp_path], tmp_path)
    assert [skill.name for skill in found.skills] == ["good"]
    assert str(found.refused[0]).startswith(str(tmp_path / "bad/SKILL.md"))
    assert reason in str(found.refused[0])


def test_two_skills_cannot_share_a_name(tmp_path):
    first, second = write_skill(tmp_path / "a", "demo"), write_skill(tmp_path / "b", "demo")
    found = find_skills([tmp_path, first], tmp_path)
    assert [skill.folder for skill in found.skills] == [first]
    assert [problem.file.parent for problem in found.refused] == [second]


def test_version_triggers_and_allowed_tools_are_read(tmp_path):
    keys = "version: 1.10\ntriggers: 周报，weekly\nallowed-tools: Bash(git log:*, x), mcp__wiki__search calculate\n"
    skill = load(tmp_path, skill_text("demo", keys=keys))
    assert (skill.version, skill.triggers) == ("1.10", ("周报", "weekly"))
    assert skill.allowed_tools == ("mcp_shell__*", "mcp_wiki__search", "calculate")


@pytest.mark.parametrize(
    ("declaration", "reason"),
    [
        ("    script: ../x.py\n", ":4: the skill has no file"),
        ("    script: run.py\n    drect: true\n", ":5: tools.drect: unknown key"),
        ("    script: run.py\n    parameters:\n      n: {type: string}\n", ":5: `parameters` is a JSON Schema"),
        (
            "    script: run.py\n    parameters:\n      properties:\n        n: {type: text}\n",
            ":7: `parameters` is not",
        ),
        ("    script: a: b\n", ":4: is not valid YAML"),
        ("    script: run.py\n    parameters: &a {properties: *a}\n", "not usable YAML"),
    ],
)
def test_a_wrong_tool_declaration_names_its_line(tmp_path, declaration, reason):
    files = {"run.py": "", "tools.yaml": f"tools:\n  - name: go\n    description: Go.\n{declaration}"}
    with pytest.raises(SkillError, match=reason):
        load(tmp_path, skill_text("demo"), files)


def test_dependencies_come_from_requirements_and_script_blocks(tmp_path):
    files = {
        "requirements.txt": "\ufeff# Pinned\r\n--pre\r\nsix==1.17 \\\r\n  --hash=sha256:00\r\n-r more.txt\r\n",
        "more.txt": "idna  # why\n-r requirements.txt\n",
        "scripts/a.py": '# /// script\r\n# dependencies = [\r\n#   "rich>=13",\r\n# ]\r\n# ///\r\nprint()\r\n',
    }
    assert dependencies_of(load(tmp_path, skill_text("demo"), files)) == ["idna", "rich>=13", "six==1.17"]
    with pytest.raises(SkillError, match=r"requirements.txt:2: `pip install x` is not a requirement"):
        dependencies_of(load(tmp_path, skill_text("demo"), {"requirements.txt": "six\npip install x\n"}))


@pytest.mark.parametrize(
    ("message", "name"),
    [("/report go", "report"), (" /Report-2", "report-2"), ("/report帮我写", "report"), ("/report/a.txt", None),
     ("/reports", None), ("see /report", None), ("/report.csv", None)],
)  # fmt: skip
def test_a_message_names_a_skill(tmp_path, message, name):
    skills = [load_skill(write_skill(tmp_path, each) / "SKILL.md") for each in ("report", "report-2")]
    assert getattr(named_in(message, skills), "name", None) == name


PIECES = [
    "---\n",
    "\n",
    "name:",
    "description:",
    "triggers:",
    " ",
    "  - ",
    "[",
    "{",
    '"',
    "\\U",
    "&a",
    "*a",
    "!!",
    "|",
    "#",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=30))
def test_any_front_matter_is_read_or_refused(pieces):
    with suppress(SkillError):
        head = parse_front_matter(f"---\n{''.join(pieces)}\n---\nThe end", Path("SKILL.md"))
        assert head.body.endswith("The end")
        assert isinstance(head.values.get("description", ""), str)
