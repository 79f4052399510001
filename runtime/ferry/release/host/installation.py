"""Where an installation keeps its releases. The command line imports this, so it stays free of libraries."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from ferry.errors import FerryError
from ferry.i18n import t
from ferry.settings.layout import SYSTEM_PREFIX, Layout

UNIT_FILE = Path("/etc/systemd/system/ferry.service")
SYSTEM_COMMAND = Path("/usr/local/bin/ferry")
SERVICE_USER = "ferry"


@dataclass(frozen=True)
class Installation:
    # None for the system install.
    prefix: Path | None

    @classmethod
    def of(cls, layout: Layout) -> "Installation":
        return cls(None if layout.var == Layout.under(None).var else layout.var.parent)

    @classmethod
    def of_host(cls) -> "Installation":
        """The installation whose launcher started this process.

        Raises:
            FerryError: nothing is installed there.
        """
        installation = cls.of(Layout.of_host())
        if installation.current() is None:
            raise FerryError(
                t(
                    "No release is installed in {home}. Install one with `sh FILE.run install`. For an install under "
                    "--prefix DIR, run DIR/bin/ferry.",
                    home=installation.home,
                )
            )
        return installation

    @classmethod
    def with_releases(cls) -> "Installation":
        """The same, for commands that have no meaning in a container, whose one release is its root."""
        installation = cls.of_host()
        if installation.layout.system.resolve() == Path("/"):
            raise FerryError(t("This Ferry is a container's image. Build another image, and keep the data's volume."))
        return installation

    @property
    def layout(self) -> Layout:
        return Layout.under(self.prefix)

    @property
    def home(self) -> Path:
        return self.prefix or SYSTEM_PREFIX

    @property
    def releases(self) -> Path:
        return self.home / "releases"

    @property
    def parts(self) -> Path:
        return self.home / "parts"

    @property
    def launcher(self) -> Path:
        return self.home / "bin/ferry"

    @property
    def trust_file(self) -> Path:
        return self.home / "trusted-keys.json"

    @property
    def pending_file(self) -> Path:
        """Exists from the start of an upgrade or a rollback until its outcome is settled."""
        return self.home / "pending.json"

    @property
    def command(self) -> str:
        """What a person types to run this installation's `ferry`."""
        return shlex.quote(str(self.launcher)) if self.prefix else "ferry"

    @property
    def unit_mark(self) -> str:
        """The line by which a unit file is known to be this installation's."""
        return f"# Written by Ferry for {self.home}. Make changes with `systemctl edit ferry`."

    @property
    def has_unit(self) -> bool:
        if not os.access(UNIT_FILE, os.R_OK):
            return False
        return self.unit_mark in UNIT_FILE.read_text(encoding="utf-8", errors="replace").splitlines()

    def current(self) -> str | None:
        return _linked(self.releases / "current")

    def previous(self, release: str) -> str | None:
        """The release that `release` replaced, unless it has been pruned."""
        return _linked(self.releases / release / "previous")


def _linked(link: Path) -> str | None:
    return link.readlink().name if link.is_dir() else None
