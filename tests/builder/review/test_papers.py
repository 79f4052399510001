import json

import pytest

from ferry_builder.review.components import components_of, debian_licences
from ferry_builder.target import host_architecture
from tests.builder.projects import ferry, project
from tests.image import starter_image


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    toml = """
        [servers.wiki]
        url = "https://me:hunter2@wiki.corp.example/mcp"
        [servers.tool]
        command = "sh"
        args = ["<script>alert(1)</script>"]
        network = ["files.corp.example"]
        deny = ["erase_*"]
    """
    folder = project(tmp_path_factory.mktemp("papers") / "p", toml)
    done = ferry(folder, "build", "--no-rehearse")
    assert done.returncode == 0, done.stderr
    return folder / f"images/small-1.0.0-{host_architecture()}.run"


def test_the_sbom_lists_each_package_once_with_its_hash_and_licence(release):
    sbom = json.loads(release.with_suffix(".run.cdx.json").read_text())
    assert (sbom["bomFormat"], sbom["metadata"]["component"]["name"]) == ("CycloneDX", "small")
    assert len({each["bom-ref"] for each in sbom["components"]}) == len(sbom["components"])
    by_name = {each["name"]: each for each in sbom["components"]}
    assert by_name["pydantic"]["licenses"] == by_name["preact"]["licenses"] == [{"expression": "MIT"}]
    assert by_name["libc6"]["purl"].startswith("pkg:deb/debian/libc6@2.41")
    assert by_name["@highlightjs/cdn-assets"]["purl"].startswith("pkg:npm/%40highlightjs/cdn-assets@")
    assert by_name["libc6"]["hashes"][0]["content"] in (release.parents[1] / "bundle.lock").read_text()
    assert "npm" not in by_name
    (compiled,) = (each for each in sbom["components"] if "arch=source" in each.get("purl", ""))
    assert compiled["name"] == "bubblewrap"
    assert {"license": {"name": "LGPL-2.1+"}} in compiled["licenses"]


def test_the_report_shows_the_grants_in_both_languages_and_keeps_text_as_text(release):
    report = release.with_suffix(".run.html").read_text()
    digest = release.with_suffix(".run.sha256").read_text().split()[0]
    shown = [
        digest,
        "安全审查报告",
        "Security review",
        "files.corp.example",
        "erase_*",
        "<td>bubblewrap <code>",
        "此文件未经演练",
        "&lt;script&gt;",
    ]
    assert [text for text in shown if text not in report] == []
    assert [text for text in ("<script", "hunter2", "src=", "href=") if text in report] == []


def test_every_package_of_the_starter_has_a_licence():
    components = components_of(starter_image())
    assert {each.origin for each in components} == {"debian", "bubblewrap", "pypi", "npm"}
    assert [each.name for each in components if not each.licences] == []


@pytest.mark.parametrize(
    ("notice", "licences"),
    [
        (
            "Format: 1.0\n\nFiles: *\nLicense: GPL-2+\n\nFiles: a\nLicense: Expat\n\nLicense: GPL-2+\n text",
            ("GPL-2+", "Expat"),
        ),
        ("It is free. See /usr/share/common-licenses/LGPL-2.1.", ("LGPL-2.1",)),
    ],
)
def test_debians_licences_are_read_from_either_kind_of_notice(notice, licences):
    assert debian_licences(notice) == licences
