"""Chromium ignores the system's list of certificate authorities. It reads the site's from an NSS database."""

import asyncio
import hashlib
import re
import ssl
from dataclasses import replace
from pathlib import Path

from ferry.errors import FerryError
from ferry.files import write_atomically
from ferry.i18n import t
from ferry.sandbox.plan import authorities_file, data_folder
from ferry.sandbox.sandboxes import Sandboxes
from ferry.sandbox.spec import SandboxSpec
from ferry.settings.layout import Layout
from ferry.settings.tools import Grants

_USER = "_authorities"
_MOUNT = "/authorities"
# A damaged certificate must not cost the site its other ones.
_IMPORT = """
rm -rf db && mkdir db && certutil -N -d sql:db --empty-password || exit
for file in *.pem; do certutil -A -d sql:db -n "$file" -t C,, -a -i "$file"; done
mv db nssdb
"""
# Chromium does not open a database that it cannot write.
_COPY_THEN_START = 'rm -rf ~/.pki && mkdir ~/.pki && cp -r "$0" ~/.pki/nssdb && exec "$@"'


def _certificates(file: Path) -> set[str]:
    pattern = f"{ssl.PEM_HEADER}(.*?){ssl.PEM_FOOTER}"
    return {"".join(body.split()) for body in re.findall(pattern, file.read_text("latin-1"), re.DOTALL)}


class BrowserTrust:
    def __init__(self, layout: Layout, sandboxes: Sandboxes) -> None:
        self._layout, self._sandboxes = layout, sandboxes
        self._lock = asyncio.Lock()
        self._database: Path | None = None

    async def add_to(self, spec: SandboxSpec) -> SandboxSpec:
        """Have a browser start with its own copy of the database."""
        async with self._lock:
            self._database = self._database or await self._make_database()
        command = ("sh", "-c", _COPY_THEN_START, _MOUNT, *spec.command)
        return replace(spec, command=command, binds={**spec.binds, _MOUNT: self._database})

    async def _make_database(self) -> Path:
        public = (self._layout.system / "usr/share/ca-certificates/mozilla").glob("*.crt")
        extra = sorted(_certificates(authorities_file(self._layout)).difference(*map(_certificates, public)))
        owner = "nss-" + hashlib.sha256("".join(extra).encode()).hexdigest()[:16]
        folder = data_folder(self._layout, owner, _USER)
        if not (folder / "nssdb").is_dir():
            self._sandboxes.forget(_USER)
            for number, body in enumerate(extra):
                write_atomically(folder / f"{number}.pem", f"{ssl.PEM_HEADER}\n{body}\n{ssl.PEM_FOOTER}\n")
            spec = SandboxSpec(owner=owner, grants=Grants(), user=_USER, command=("sh", "-c", _IMPORT))
            if (done := await self._sandboxes.run(spec)).status:
                raise FerryError(
                    t("the site's certificate authorities could not be given to it: {stderr}", stderr=done.stderr)
                )
        return folder / "nssdb"
