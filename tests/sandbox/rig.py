"""Running commands in real sandboxes, and servers on loopback for them to reach."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import anyio
import trustme

from ferry.sandbox.sandboxes import Sandboxes
from ferry.sandbox.spec import SandboxSpec
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.settings.tools import Grants


class Rig:
    def __init__(self, system: Path, folder: Path):
        self.layout = Layout(system, folder / "content", folder / "etc", folder / "var")
        self.configure()

    def configure(self, **tables):
        self.sandboxes = Sandboxes(self.layout, Settings(bundle={"name": "test", "version": "1.0.0"}, **tables))

    def workspace(self, user="ann"):
        (self.layout.workspaces / user).mkdir(parents=True, exist_ok=True)
        return self.layout.workspaces / user

    def spec(self, *command, user="ann", owner="servers.probe", groups=(), binds=None, **grants):
        return SandboxSpec(
            owner=owner,
            grants=Grants(**grants),
            user=user,
            groups=frozenset(groups),
            workspace=self.workspace(user),
            command=command,
            binds=binds or {},
        )

    async def sh(self, script, **options):
        return await self.sandboxes.run(self.spec("sh", "-c", script, **options))

    async def python(self, code, **options):
        return await self.sandboxes.run(self.spec("python3", "-c", code, **options))


def trust(layout: Layout, authority: trustme.CA):
    """Do what `ferry serve` does with a file in the site's ca/."""
    public = (layout.system / "etc/ssl/certs/ca-certificates.crt").read_bytes()
    layout.cache.mkdir(parents=True, exist_ok=True)
    (layout.cache / "ca-certificates.crt").write_bytes(public + authority.cert_pem.bytes())


class Pages(BaseHTTPRequestHandler):
    """Serves `server.pages`: a path maps to a body, or to a status, headers and a body."""

    def do_GET(self):
        self.server.seen.append((self.path, self.headers))
        page = self.server.pages.get(self.path, (404, {}, ""))
        status, headers, body = (200, {}, page) if isinstance(page, str) else page
        self.send_response(status)
        for name, value in {"Content-Type": "text/html; charset=utf-8", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def web_server(pages, authority: trustme.CA | None = None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        server.pages, server.seen, server.port = pages, [], server.server_port
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("localhost", "127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def processes_naming(word: str) -> list[Path]:
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [file.parent] if word.encode() in file.read_bytes() else []
        except OSError:
            continue
    return found


async def until(condition):
    """Wait for what gives no event, such as the kernel clearing a process away."""
    with anyio.fail_after(60):
        while not condition():
            await anyio.sleep(0.02)
