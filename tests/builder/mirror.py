"""A mirror on loopback that can misbehave, and packages to put on it."""

import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ferry_builder.lockfile import Pin


class Mirror(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.requests = []
        # What goes wrong with each coming request: a status, "cut", or "whole" to ignore a Range.
        self.faults = []

    def publish(self, file, content):
        """Put a package on the index at /simple."""
        self.files[f"/files/{file}"] = content
        page = f"/simple/{file.partition('-')[0].replace('_', '-')}/"
        link = f'<a href="../../files/{file}#sha256={hashlib.sha256(content).hexdigest()}">{file}</a>'
        self.files[page] = self.files.get(page, b"") + link.encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        fault = self.server.faults.pop(0) if self.server.faults else None
        content = self.server.files.get(self.path.partition("?")[0])
        if content is None or isinstance(fault, int):
            return self.send_error(fault or 404)
        start = 0
        if (wanted := self.headers.get("Range", "")).endswith("-") and fault != "whole":
            start = int(wanted.removeprefix("bytes=")[:-1])
        self.send_response(206 if start else 200)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(content[start : (start + len(content)) // 2 if fault == "cut" else None])
        return None

    def do_HEAD(self):
        self.send_error(405)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Mirror() as mirror:
        threading.Thread(target=mirror.serve_forever, args=(0.01,), daemon=True).start()
        yield mirror
        mirror.shutdown()


def pin_of(content, name="thing"):
    digest = hashlib.sha256(content).hexdigest()
    return Pin(name=name, version="1", file=name, hash=f"sha256:{digest}", size=len(content))


def wheel(name, version="1.0", tag="py3-none-any", requires=(), source=None):
    """The file name and the content of a wheel whose command, `name`, prints its version and tag."""
    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    files = {
        f"{name}.py": source or f"def main():\n    print('{version} {tag}')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.4\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return f"{name}-{version}-{tag}.whl", content.getvalue()


def tarball(files, links=()):
    """A .tar.gz of `links`, as pairs of a name and a target, and then of `files`."""
    content = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=content, mode="wb", mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()
