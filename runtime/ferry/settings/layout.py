"""Where an installation keeps its files. The command line imports this, so it stays free of libraries."""

import os
from dataclasses import dataclass
from pathlib import Path

SYSTEM_PREFIX = Path("/opt/ferry")


# Under the content's folder: one for each GPU back end that the bundle has.
BACKENDS = "backends"
# Where the service of such a bundle sees the host's driver: folders of libraries in lib/, and manifests in vulkan/.
DRIVERS = Path("/run/drivers")


@dataclass(frozen=True)
class Layout:
    system: Path  # The image's Debian tree.
    content: Path  # The image's /ferry.
    etc: Path
    var: Path

    @classmethod
    def under(cls, prefix: Path | None) -> "Layout":
        """The current release under `--prefix`, or with None that of the system install."""
        root = (prefix or SYSTEM_PREFIX) / "releases/current/root"
        if prefix is None:
            return cls(root, root / "ferry", Path("/etc/ferry"), Path("/var/lib/ferry"))
        return cls(root, root / "ferry", prefix / "etc", prefix / "var")

    @classmethod
    def of_host(cls) -> "Layout":
        """The installation whose launcher started this process."""
        prefix = os.environ.get("FERRY_PREFIX")
        return cls.under(Path(prefix) if prefix else None)

    @property
    def bundle_file(self) -> Path:
        return self.content / "bundle.json"

    @property
    def site_file(self) -> Path:
        return self.etc / "site.toml"

    @property
    def secrets_file(self) -> Path:
        return self.etc / "secrets.env"

    @property
    def site_skills(self) -> Path:
        return self.etc / "skills"

    @property
    def authorities(self) -> Path:
        return self.etc / "ca"

    @property
    def socket(self) -> Path:
        return self.var / "ferry.sock"

    @property
    def admin_token(self) -> Path:
        """Whoever can read this file acts as an admin over the socket."""
        return self.var / "admin.token"

    @property
    def database(self) -> Path:
        return self.var / "db/ferry.db"

    @property
    def workspaces(self) -> Path:
        return self.var / "workspaces"

    @property
    def versions(self) -> Path:
        return self.var / "versions"

    @property
    def password_key(self) -> Path:
        """Seals the passwords that users store for other sites. Under `data`, so that a backup has it."""
        return self.var / "data/@site-passwords.key"

    @property
    def cache(self) -> Path:
        """What can be made again, and so is left out of a backup."""
        return self.var / "cache"
