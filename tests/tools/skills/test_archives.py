import zipfile

import pytest

from ferry.tools.skills.archives import MAX_BYTES, MAX_FILES
from ferry.tools.skills.finding import find_skills
from tests.tools.skills.folders import skill_text, write_zip

SKILL = skill_text("demo")


@pytest.mark.parametrize("inside", ["", "demo/", "repository-main/skills/demo/", "demo\\"])
def test_a_zip_loads_however_it_is_wrapped(tmp_path, inside):
    members = {
        f"{inside}SKILL.md": SKILL,
        f"{inside}模板.md": "x",
        "__MACOSX/demo/._SKILL.md": b"\0\5",
        ".DS_Store": "",
    }
    found = find_skills([write_zip(tmp_path / "demo.zip", members)], tmp_path / "out")
    assert not found.refused
    assert [(skill.name, skill.resources, skill.warnings) for skill in found.skills] == [("demo", ("模板.md",), [])]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
def test_chinese_names_with_no_stated_encoding(tmp_path, encoding):
    name = "周报模板".encode(encoding)
    archive = write_zip(tmp_path / "demo.zip", {"SKILL.md": SKILL, "Q" * len(name) + ".md": "x"})
    archive.write_bytes(archive.read_bytes().replace(b"Q" * len(name), name))
    assert find_skills([archive], tmp_path / "out").skills[0].resources == ("周报模板.md",)


def refusal(archive):
    found = find_skills([archive], archive.parent / "out")
    assert not found.skills
    assert [file for file in archive.parent.rglob("*") if file.is_file()] == [archive]
    return str(found.refused[0])


@pytest.mark.parametrize("name", ["../../../escaped", "a/../../../../escaped", "..\\..\\..\\escaped", "{tmp}/escaped"])
def test_a_zip_cannot_write_outside_its_folder(tmp_path, name):
    assert "outside" in refusal(write_zip(tmp_path / "a.zip", {"SKILL.md": SKILL, name.format(tmp=tmp_path): "x"}))


def test_a_link_is_refused(tmp_path):
    link = zipfile.ZipInfo("notes.md")
    link.external_attr = 0o120777 << 16
    assert "symbolic link" in refusal(write_zip(tmp_path / "a.zip", {"SKILL.md": SKILL, link: str(tmp_path)}))


def test_limits_on_size_and_number(tmp_path):
    assert "100 MiB" in refusal(write_zip(tmp_path / "a.zip", {"SKILL.md": SKILL, "big": bytes(MAX_BYTES)}))
    assert "5,000" in refusal(write_zip(tmp_path / "a.zip", {str(number): "" for number in range(MAX_FILES + 1)}))


def test_a_zip_cut_short(tmp_path):
    archive = write_zip(tmp_path / "a.zip", {"SKILL.md": SKILL})
    archive.write_bytes(archive.read_bytes()[:-30])
    assert "Copy it again" in refusal(archive)
