"""What can be read off the console's files, with no browser."""

import os
import re
from pathlib import Path

from fastapi import FastAPI
from fastapi.testclient import TestClient

import ferry
from ferry.settings.layout import Layout
from ferry.web.console import mount

RUNTIME = Path(ferry.__file__).parent
STATIC = RUNTIME / "web/console/static"
CHINESE = (STATIC / "core/chinese.js").read_text()

NEWER_SCRIPT = r"\.at\(|\.findLast|\.to(Sorted|Reversed|Spliced)\(|hasOwn\(|groupBy|structuredClone|\bstatic ?\{"
NEWER_STYLE = r":has\(|@layer|@container|color-mix|light-dark|oklch|\d[dsl]v[hw]|accent-color|text-wrap|subgrid|&"


def text_of(folder, pattern):
    return "".join(path.read_text() for path in folder.rglob(pattern))


def test_every_text_has_its_chinese_with_the_same_blanks():
    scripts = text_of(STATIC, "*.js")
    translated = dict(re.findall(r'^  "(.*)": "(.*)",$', CHINESE, re.M))
    assert set(re.findall(r'\bt\("([^"]*)"', scripts)) == set(translated)
    assert re.findall(r'\bt\((?!"|english).*', scripts) == []
    for english, chinese in translated.items():
        assert sorted(re.findall(r"\{\w+\}", english)) == sorted(re.findall(r"\{\w+\}", chinese))


def test_nothing_is_newer_than_chrome_90(image):
    own = text_of(STATIC, "*.js") + text_of(STATIC, "*.html")
    libraries = re.findall(r'node_modules/[^"]+', own)
    scripts = own + "".join((image / "ferry/console" / library).read_text() for library in libraries)
    assert len(libraries) >= 6
    assert [found[0] for found in re.finditer(NEWER_SCRIPT, scripts)] == []
    assert re.findall(NEWER_STYLE, text_of(STATIC, "*.css")) == []


def test_a_file_that_an_upgrade_changed_is_fetched_again_though_its_size_and_time_are_the_same(tmp_path):
    library = tmp_path / "console/node_modules/library.mjs"
    library.parent.mkdir(parents=True)
    library.write_text("old")
    app = FastAPI()
    mount(app, Layout(tmp_path, tmp_path, tmp_path, tmp_path))
    client, path = TestClient(app), "/console/node_modules/library.mjs"
    first = client.get(path)
    assert "javascript" in first.headers["Content-Type"]
    cached = {"If-None-Match": first.headers["ETag"]}
    assert client.get(path, headers=cached).status_code == 304

    before = library.stat()
    library.write_text("new")
    os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert client.get(path, headers=cached).text == "new"
