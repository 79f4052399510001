"""Chromium ignores the system's list of certificate authorities. It reads the site's from an NSS database."""

import asyncio
import hashlib
import re
import ssl
from dataclasses import replace
from pathlib import Path

from ferry.errors import FerryError
from ferry.files import write_atomically
from ferry.sandbox.plan import authorities_file, data_folder
from ferry.sandbox.sandboxes import Sandboxes
from ferry.sandbox.spec import HOME, SandboxSpec
from ferry.settings.layout import Layout
from ferry.settings.tools import Grants

_USER = "_authorities"
_BROWSER_HOME = "/tmp/home"
# A damaged certificate must not cost the site its other ones.
_IMPORT = """
mkdir db && certutil -N -d sql:db --empty-password || exit
for file in *.pem; do certutil -A -d sql:db -n "$file" -t C,, -a -i "$file"; done
mv db nssdb
"""


def _certificates(file: Path) -> set[str]:
    pattern = f"{ssl.PEM_HEADER}(.*?){ssl.PEM_FOOTER}"
    return {"".join(body.split()) for body in re.findall(pattern, file.read_text("latin-1"), re.DOTALL)}


class BrowserTrust:
    def __init__(self, layout: Layout, sandboxes: Sandboxes) -> None:
        self._layout, self._sandboxes = layout, sandboxes
        self._lock = asyncio.Lock()
        self._extra: list[str] | None = None

    async def add_to(self, spec: SandboxSpec) -> SandboxSpec:
        """Give a browser's sandbox a home that holds the database, and that ends with it."""
        async with self._lock:
            database = await self._database()
        if database is None:
            return replace(spec, env={**spec.env, "HOME": "/tmp"})
        binds = {**spec.binds, _BROWSER_HOME + "/.pki": database.parent}
        home = _BROWSER_HOME if self._sandboxes.confined else str(database.parent.parent)
        return replace(spec, binds=binds, env={**spec.env, "HOME": home})

    async def _database(self) -> Path | None:
        if self._extra is None:
            public = (self._layout.system / "usr/share/ca-certificates/mozilla").glob("*.crt")
            self._extra = sorted(_certificates(authorities_file(self._layout)).difference(*map(_certificates, public)))
        if not self._extra:
            return None
        owner = "nss-" + hashlib.sha256("".join(self._extra).encode()).hexdigest()[:16]
        folder = data_folder(self._layout, owner, _USER) / ".pki"
        if not (folder / "nssdb").is_dir():
            self._sandboxes.forget(_USER)
            for number, body in enumerate(self._extra):
                write_atomically(folder / f"{number}.pem", f"{ssl.PEM_HEADER}\n{body}\n{ssl.PEM_FOOTER}\n")
            command = ("sh", "-c", _IMPORT)
            spec = SandboxSpec(owner=owner, grants=Grants(), user=_USER, command=command, cwd=f"{HOME}/.pki")
            if (done := await self._sandboxes.run(spec)).status:
                raise FerryError(f"the site's certificate authorities could not be given to it: {done.stderr}")
        return folder / "nssdb"
