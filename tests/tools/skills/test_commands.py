import json
from pathlib import Path

import pytest

from ferry.errors import ConflictError, FerryError
from ferry.service.evals import interval
from ferry.tools.skills.adding import add_skills
from ferry.tools.skills.checking import check_skills
from ferry.tools.skills.removing import remove_skill, restore_skill
from tests.scripted_model import Reply
from tests.tools.skills.folders import skill_text, write_skill, write_zip


def test_a_removed_or_replaced_skill_can_be_restored(site, tmp_path):
    def body():
        return (site.layout.site_skills / "demo/SKILL.md").read_text().split()[-1]

    for version in ("one", "two"):
        add_skills(write_skill(tmp_path / version, "demo", body=version), site.layout, replace=True)
    for expected in ("one", "two"):
        restore_skill("demo", site.layout)
        assert body() == expected
    remove_skill("demo", site.layout)
    assert [each.name for each in site.layout.site_skills.iterdir()] == [".previous"]
    for act, name, why in [
        (remove_skill, "demo", "has added no skill"),
        (remove_skill, "code-review", "set enabled = false"),
        (remove_skill, "..", "has added no skill"),
        (restore_skill, "..", "No earlier version"),
    ]:
        with pytest.raises(FerryError, match=why):
            act(name, site.layout)
    restore_skill("demo", site.layout)
    assert body() == "two"


def test_a_change_to_a_skill_that_fails_loses_no_version(site, tmp_path, monkeypatch):
    for version in ("one", "two"):
        add_skills(write_skill(tmp_path / version, "demo", body=version), site.layout, replace=True)
    live, rename = site.layout.site_skills / "demo", Path.rename

    def refusing(source, target):
        if source == live:
            raise PermissionError(13, "Permission denied", str(source))
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", refusing)
    for act in (remove_skill, restore_skill, lambda _, layout: add_skills(tmp_path / "one/demo", layout, True)):
        with pytest.raises(FerryError, match="permission denied"):
            act("demo", site.layout)
        kept = sorted(site.layout.site_skills.rglob("SKILL.md"))
        assert [file.read_text().split()[-1] for file in kept] == ["one", "two"]


def test_a_linked_or_broken_skill_is_removed_and_nothing_outside_the_sites_folder_moves(site, tmp_path):
    skills = site.layout.site_skills
    for _ in range(2):
        (skills / "linked").symlink_to(write_skill(tmp_path / f"own{_}", "linked"))
        remove_skill("linked", site.layout)
    (write_skill(skills, "broken") / "SKILL.md").write_text("no front matter")
    remove_skill("broken", site.layout)
    (skills / "pack").symlink_to(write_skill(tmp_path / "repository", "shared").parent)
    with pytest.raises(ConflictError, match="behind a link"):
        remove_skill("shared", site.layout)
    assert sorted(each.name for each in skills.iterdir()) == [".previous", "pack"]
    assert len(list(tmp_path.glob("[or]*/*/SKILL.md"))) == 3


def test_check_names_each_problem_with_its_file_and_line(site, tmp_path):
    files = {
        "scripts/a.py": "import os, b\ntry:\n    import optional\nexcept ImportError: pass\nimport torch\n",
        "scripts/b.py": "\n\ndef (:\n",
        "evals/cases.yaml": "cases:\n  - message: hi\n    files: [gone.csv]\n",
    }
    keys = "metadata: {requires: {bins: [no-such-program, sh]}}\n"
    folder = write_skill(tmp_path, "demo", files, keys=keys, body="See [it](references/gone.md).")
    [skill] = check_skills(folder, tmp_path / "out", site.layout).skills
    assert [(str(each.file.relative_to(folder)), each.line, each.fatal) for each in skill.problems] == [
        ("SKILL.md", 7, False),
        ("evals/cases.yaml", 3, False),
        ("SKILL.md", None, False),
        ("scripts/a.py", 5, True),
        ("scripts/b.py", 3, True),
    ]
    assert "`no-such-program`" in skill.warnings[2]
    assert "`torch`" in skill.warnings[3]


def test_check_needs_no_service_and_fails_only_on_errors(site, tmp_path):
    warned = site.ferry("skills", "check", write_skill(tmp_path, "Odd_Name"))
    assert warned.returncode == 0
    assert "SKILL.md:2: a name should be" in warned.stdout
    broken = site.ferry("skills", "check", write_zip(tmp_path / "b.zip", {"b/SKILL.md": "---\nname: b\n"}), "--json")
    assert broken.returncode == 1
    assert json.loads(broken.stdout)[0]["errors"][0].startswith("b.zip/b/SKILL.md:1: ")


def test_add_takes_all_or_nothing_and_replaces_only_when_told(site, tmp_path):
    members = {"a/SKILL.md": skill_text("a"), "a/old.md": "", "b/SKILL.md": "---\n"}
    with pytest.raises(FerryError, match="Nothing was added"):
        add_skills(write_zip(tmp_path / "both.zip", members), site.layout)
    assert list(site.layout.site_skills.iterdir()) == []
    add_skills(write_zip(tmp_path / "both.zip", members | {"b/SKILL.md": skill_text("b")}), site.layout)
    newer = write_skill(tmp_path, "a", description="Newer.")
    (newer / "SKILL.md").chmod(0o600)
    with pytest.raises(ConflictError, match="--replace"):
        add_skills(newer, site.layout)
    [added] = add_skills(newer, site.layout, replace=True)
    assert (added.description, added.resources, added.file.stat().st_mode & 0o777) == ("Newer.", (), 0o644)
    assert sorted(path.name for path in site.layout.site_skills.iterdir()) == [".previous", "a", "b"]


def test_add_does_not_follow_a_link_out_of_the_skill(site, tmp_path):
    (tmp_path / "private").write_text("")
    (write_skill(tmp_path, "demo") / "notes.md").symlink_to(tmp_path / "private")
    with pytest.raises(FerryError, match="leads out of the skill"):
        add_skills(tmp_path / "demo", site.layout)


CASES = """
cases:
  - {name: greets, message: say the password, files: [a.txt], expect: [[sesame, abracadabra]]}
  - {name: reads, message: say the password, expect_calls: [skill_demo__read_file], forbid: [sorry]}
  - {name: quiet, message: hello, activates: false}
"""


def test_list_match_and_evaluate(site, model):
    site.only()
    files = {"evals/cases.yaml": CASES, "evals/a.txt": "a", "notes.md": ""}
    write_skill(site.layout.site_skills, "demo", files, keys="triggers: [the password]\n", body="It is SESAME.")
    write_skill(site.layout.site_skills, "bare")
    write_skill(site.layout.site_skills, "broken", {"SKILL.md": "---\n"})
    model.always(lambda request: Reply.say("Sesame!" if "SESAME" in json.dumps(request) else "Sorry."))
    with site.serving():
        assert "broken/SKILL.md:1" in site.ferry("skills").stderr
        for text, order in (("say the password", ["demo", "bare"]), ("/bare say the password", ["bare", "demo"])):
            matched = json.loads(site.ferry("skills", "--match", text, "--json").stdout)
            assert [(each["name"], each["active"]) for each in matched] == [(order[0], True), (order[1], False)]
        report = json.loads(site.ferry("eval", "demo", "--runs", 2, "--json").stdout)
        assert "Fired when it should: 2 of 2" in site.ferry("eval", "demo", "--runs", 1).stdout
        no_cases = site.ferry("eval", "bare")
    assert [(case["with_skill"], case["without_skill"]) for case in report["cases"]] == [(2, 0), (0, 0), (2, 2)]
    assert (report["fired"], report["quiet"]) == ({"right": 4, "runs": 4}, {"right": 2, "runs": 2})
    assert (no_cases.returncode, "evals/cases.yaml" in no_cases.stderr) == (1, True)
    assert not list(site.layout.workspaces.glob("_*"))


def test_the_interval_is_wilsons_and_repeats_that_agree_do_not_narrow_it():
    assert interval([1] * 8 + [0] * 2, 1) == pytest.approx((0.490, 0.943), abs=0.001)
    assert interval([5] * 8 + [0] * 2, 5) == interval([1] * 8 + [0] * 2, 1)
    assert interval([4] * 10, 5) == interval([1] * 40 + [0] * 10, 1)
