"""One service and one browser for all of these tests. Each test has users of its own."""

import itertools
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from ferry.release.host.socket import request
from tests.console.browser import HOST, chromium
from tests.console.visitor import Visitor
from tests.scripted_model import ScriptedModel
from tests.sites import Site

expect.set_options(timeout=60_000)
_numbers = itertools.count(1)

NOTES_SERVER = '''
import struct, zlib
from pathlib import Path
from mcp.server.mcpserver import Image, MCPServer

server = MCPServer("notes")

@server.prompt()
def minutes(meeting: str) -> str:
    """Writes up a meeting."""
    return f"Write the minutes of {meeting}."

@server.tool()
def save(name: str, text: str) -> str:
    """保存一条笔记。"""
    Path("/workspace", name).write_text(text)
    return f"Saved {name}"

@server.tool()
def photograph() -> Image:
    """给白板拍照。"""
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))
    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 320, 120, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT" + zlib.compress((b"\\0" + b"\\xc0" * 320) * 120))
    return Image(data=b"\\x89PNG\\r\\n\\x1a\\n" + header + pixels + chunk(b"IEND"), format="png")

server.run()
'''


@pytest.fixture(scope="package")
def browser(image, tmp_path_factory):
    with chromium(image, tmp_path_factory.mktemp("chromium")) as running:
        yield running


@pytest.fixture(scope="package")
def shared_model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture(scope="package")
def running_site(image, shared_model, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("console"), image)
    site.only("time", "documents", skills=True)
    (site.layout.content / "servers/notes").symlink_to(image / "ferry/servers/shell")
    notes = {"command": "python", "args": ["-c", NOTES_SERVER], "workspace": "write", "allow": ["photograph"]}
    site.built["servers"]["notes"] = site.built["servers"]["time"] | notes | {"trusted": False, "repeatable": []}
    site.bundle("")
    site.use(shared_model, concurrency=1, name="qwen")
    site.settings("""
        [service]
        root_path = "/office/ferry"
        max_upload_mb = 1
        [skills.settings.weekly-report]
        groups = ["finance"]
    """)
    with site.serving():
        yield site


@pytest.fixture
def model(shared_model):
    yield shared_model
    shared_model.forget()


@pytest.fixture
def visit(browser, running_site):
    """Makes a user and their browser. Afterwards, no request may have left the origin and no error been logged."""
    visitors = []

    def new(*, admin=False, signed_in=True, site=running_site, **options):
        name = f"user{next(_numbers)}"
        link = urlsplit(request(site.layout, "POST", "/api/users", {"name": name, "admin": admin})["link"])
        visitor = Visitor(browser, f"http://{HOST}:{link.port}{link.path}", name, **options)
        visitors.append(visitor)
        visitor.token = link.fragment.rpartition("/")[2]
        if signed_in:
            visitor.use_token(visitor.token)
        return visitor

    yield new
    for visitor in visitors:
        visitor.context.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []


@pytest.fixture
def colleague(visit):
    return visit()


@pytest.fixture
def admin(visit):
    return visit(admin=True)
