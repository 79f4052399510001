"""Where downloads come from: `[mirrors]`, or else the machine's own settings. Ferry itself knows no address."""

import os
import re
import ssl
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from ferry.errors import FerryError
from ferry.process import run
from ferry.settings.build import Mirrors

UBUNTU_TEMPLATE = Path("/usr/share/python-apt/templates/Debian.info")
NEEDS_APT = "Ferry builds on Debian or Ubuntu, or wherever apt is installed."

_DEBIAN_SUITES = {"bullseye", "bookworm", "trixie", "forky", "duke", "sid", "oldstable", "stable", "testing"}
_NETWORK_SETTINGS = re.compile(r"(https?|all|no)_proxy|npm_config_.*|netrc|home", re.IGNORECASE)


@dataclass(frozen=True)
class DebianMirror:
    main: str
    security: str

    def url(self, file: str) -> str:
        return f"{self.security if file.startswith('pool/updates/') else self.main}/{file}"


@cache
def debian_mirror(mirrors: Mirrors) -> DebianMirror:
    if mirrors.debian:
        return _with_security(mirrors.debian)
    # Without its lists apt answers at once.
    command = [
        "apt-get",
        "-oDir::State::lists=/nonexistent",
        "-oDir::State::status=/dev/null",
        "-oDir::Cache=/dev/null",
    ]
    command += ["indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)"]
    targets = run(command, hint=NEEDS_APT)
    template = UBUNTU_TEMPLATE.read_text(encoding="utf-8") if UBUNTU_TEMPLATE.exists() else ""
    return choose_debian_mirror(targets.stdout, template)


def choose_debian_mirror(targets: str, template: str) -> DebianMirror:
    """From apt's own sources, given as lines of address, suite and component, or else from python-apt's template."""
    suites: dict[str, set[str]] = {}
    for uri, suite, component in (line.split() for line in targets.splitlines() if len(line.split()) == 3):
        if component == "main" and suite.partition("-")[0] in _DEBIAN_SUITES and not uri.startswith("cdrom:"):
            suites.setdefault(uri, set()).add(suite)
    security = [uri for uri in suites if any(suite.endswith("-security") for suite in suites[uri])]
    updated = [uri for uri in suites if any(suite.endswith("-updates") for suite in suites[uri])]
    # Vendors name their own suites "stable" or "bookworm" too, but have no -updates and no -security beside them.
    plain = [uri for uri in suites if suites[uri] & _DEBIAN_SUITES and uri.rstrip("/").endswith("/debian")]
    if main := updated or (plain if security else []):
        return _with_security(_first_listed(main[0]), _first_listed(security[0]) if security else None)
    if found := re.search(r"^BaseURI: (\S+)", template, re.MULTILINE):
        return _with_security(found[1])
    if plain:
        return _with_security(_first_listed(plain[0]))
    raise FerryError(
        "This machine's apt names no Debian mirror. Set `debian` under [mirrors] in bundle.toml, "
        "or install python-apt-common, which lists one."
    )


def _first_listed(uri: str) -> str:
    """Debian's cloud images name a file that lists mirrors."""
    if not uri.startswith("mirror+file:"):
        return uri
    lines = Path(urlsplit(uri).path).read_text(encoding="utf-8").splitlines()
    return next(line.split()[0] for line in lines if line.strip() and not line.startswith("#"))


def _with_security(main: str, security: str | None = None) -> DebianMirror:
    main = main.rstrip("/")
    # A snapshot's address goes on after /debian, with a date.
    beside = re.sub(r"(?<!/)/debian(?=(/[^/]+)?$)", "/debian-security", main, count=1)
    return DebianMirror(main, (security or (beside if beside != main else f"{main}-security")).rstrip("/"))


@cache
def apt_settings() -> dict[str, str]:
    """What the machine's apt is told about reaching a mirror."""
    dump = run(["apt-config", "dump", "--format", "%f=%v%n", "Acquire"], hint=NEEDS_APT).stdout
    pairs = (line.partition("=") for line in dump.splitlines())
    return {name: value for name, _, value in pairs if value and re.match(r"(?i)Acquire::(https?::|Check-)", name)}


def apt_proxy(url: str) -> str | None:
    address = urlsplit(url)
    settings = {name.lower(): value for name, value in apt_settings().items()}
    general = f"acquire::{address.scheme}::proxy"
    proxy = settings.get(f"{general}::{address.hostname}", settings.get(general))
    return proxy if proxy and "://" in proxy else None


@dataclass(frozen=True)
class PipSettings:
    index: str
    extra_indexes: tuple[str, ...]
    certificates: str | None
    proxy: str | None


@cache
def pip_settings() -> PipSettings:
    # Only pip can say what its files, its variables and its defaults add up to.
    from pip._internal.commands import create_command

    options, _ = create_command("install").parse_args([])
    extra = tuple(url for url in options.extra_index_urls if url.startswith("http"))
    return PipSettings(options.index_url, extra, options.cert, options.proxy or None)


def python_indexes(mirrors: Mirrors) -> list[str]:
    """In the order in which they are asked. The first that has a package decides."""
    if mirrors.pypi:
        return [mirrors.pypi]
    pip = pip_settings()
    return [*pip.extra_indexes, os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL") or pip.index]


def certificates() -> str | None:
    """The file of authorities that this machine trusts, which behind a company's proxy has that proxy's."""
    named = (os.environ.get("SSL_CERT_FILE"), os.environ.get("REQUESTS_CA_BUNDLE"), pip_settings().certificates)
    files = (*named, ssl.get_default_verify_paths().cafile, "/etc/ssl/certs/ca-certificates.crt")
    return next((file for file in files if file and Path(file).is_file()), None)


def network_environment() -> dict[str, str]:
    """What a program that downloads takes from this process's environment."""
    passed = {name: value for name, value in os.environ.items() if _NETWORK_SETTINGS.fullmatch(name)}
    return passed | ({"SSL_CERT_FILE": file} if (file := certificates()) else {})


def without_secrets(text: str) -> str:
    """Drop the password and the query from each address in `text`."""
    return re.sub(r"(\w+://)(?:[^/@\s]*@)?([^?\s]*)(?:\?\S*)?", r"\1\2", text)
