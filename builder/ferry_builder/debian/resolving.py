"""Asking the machine's apt, in a root of its own, which files a list of packages needs."""

import getpass
import re
from collections.abc import Collection, Mapping, Sequence
from email.message import Message
from email.parser import HeaderParser
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from ferry.errors import FerryError, UsageError
from ferry.process import last_lines, run
from ferry_builder import trees
from ferry_builder.cache import fingerprint
from ferry_builder.context import BuildContext
from ferry_builder.lockfile import Pin
from ferry_builder.mirrors import NEEDS_APT, apt_settings, debian_mirror, network_environment, without_secrets
from ferry_builder.target import DATA, SUITE, debian_architecture


class NoSourceError(FerryError):
    """Some mirrors carry only binary packages."""


class Apt:
    def __init__(self, context: BuildContext) -> None:
        self._context = context
        self._root: Path | None = None

    def resolve(self, packages: Sequence[str], without: Collection[str] = ()) -> list[Pin]:
        """`packages` and what they depend on, less whatever is needed only by way of `without`."""
        root = self._root = self._root or self._update("deb")
        with self._context.cache.held(root.name):
            plan = _apt(root, "apt-get", "--simulate", "install", *packages, error=UsageError)
            chosen = re.findall(r"^Inst (\S+) \((\S+)", plan, re.MULTILINE)
            shown = _apt(root, "apt-cache", "show", *(f"{name}={version}" for name, version in chosen))
        stanzas = {each["Package"]: each for each in map(HeaderParser().parsestr, shown.strip().split("\n\n"))}
        return [_pin(stanzas[name]) for name in sorted(needed(packages, stanzas, without))]

    def resolve_source(self, package: str) -> list[Pin]:
        """The newest source of `package`: upstream's archive, and Debian's with its patches.

        Raises:
            NoSourceError: the mirror does not offer it.
        """
        options = ["--print-uris", "--only-source", "-oAcquire::ForceHash=SHA256"]
        try:
            root = self._update("deb-src")
            with self._context.cache.held(root.name):
                listed = unquote(_apt(root, "apt-get", "source", *options, package))
        except FerryError as error:
            raise NoSourceError(str(error)) from None
        files = re.findall(r"(?m)^'\S*/(pool/\S+\.tar\.\w+)' \S+ (\d+) SHA256:(\w+)", listed)
        described = re.search(r"_([^_\s]+)\.dsc'", listed)
        if not (files and described):
            raise NoSourceError(f"apt lists no source archive of {package} with its SHA-256.")
        return [
            Pin(name=package, version=described[1], file=file, hash=f"sha256:{digest}", size=int(size))
            for file, size, digest in files
        ]

    def _update(self, kind: Literal["deb", "deb-src"]) -> Path:
        mirror, architecture = debian_mirror(self._context.mirrors), debian_architecture(self._context.architecture)
        root = self._context.cache.folder / "apt" / f"apt-{fingerprint([mirror, architecture, kind])[:20]}"
        self._context.cache.used(root)
        settings = {
            **apt_settings(),
            "Dir": root,
            "Dir::State::status": root / "status",
            "Dir::Etc::netrc": "/etc/apt/auth.conf",
            "Dir::Etc::netrcparts": "/etc/apt/auth.conf.d",
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Install-Recommends": "false",
            "APT::Cmd::Pattern-Only": "true",
            "APT::Sandbox::User": getpass.getuser(),
            "APT::Update::Error-Mode": "any",
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
        }
        if self._context.mirrors.debian:
            # It may be a snapshot, whose signatures are good and long expired.
            settings["Acquire::Check-Valid-Until"] = "false"
        with self._context.cache.held(root.name), self._context.progress.step("Reading Debian's package lists"):
            for folder in ("etc/apt/preferences.d", "etc/apt/apt.conf.d", "var/lib/apt/lists", "var/cache/apt"):
                (root / folder).mkdir(parents=True, exist_ok=True)
            trees.copy({"debian.gpg": DATA / "debian-archive-keys.gpg"}, root / "etc/apt/trusted.gpg.d")
            trees.write(root, "status", "")
            trees.write(root, "apt.conf", "".join(f'{name} "{value}";\n' for name, value in settings.items()))
            sources = [f"{kind} {mirror.main} {SUITE} main\n", f"{kind} {mirror.security} {SUITE}-security main\n"]
            trees.write(root, "etc/apt/sources.list", "".join(sources))
            try:
                _apt(root, "apt-get", "update")
            except FerryError:
                trees.write(root, "etc/apt/sources.list", sources[0])
                _apt(root, "apt-get", "update")
                where = without_secrets(mirror.security)
                self._context.progress.notice(f"Warning: {where} cannot be read, so security updates are left out.")
        return root


def _apt(root: Path, program: str, *words: str, error: type[FerryError] = FerryError) -> str:
    env = network_environment() | {"APT_CONFIG": str(root / "apt.conf")}
    done = run([program, "--quiet", *words], env=env, check=False, timeout=1800, hint=NEEDS_APT)
    if done.returncode:
        advice = (
            f"Check [system] packages in bundle.toml: each must be in Debian {SUITE}'s main archive."
            if error is UsageError
            else "Check the connection and apt's proxy, or set `debian` under [mirrors] in bundle.toml."
        )
        raise error(f"{without_secrets(last_lines(done.stderr))}\n{advice}")
    return done.stdout


def needed(packages: Sequence[str], stanzas: Mapping[str, Message], without: Collection[str]) -> set[str]:
    """Follow dependencies among the packages that apt chose."""
    providers = {name: name for name in stanzas}
    for name, stanza in stanzas.items():
        for (provided,) in _relations(stanza["Provides"]):
            providers.setdefault(provided, name)
    found: set[str] = set()
    waiting = [providers[name] for name in packages if name in providers]
    while waiting:
        name = waiting.pop()
        if name not in found and name not in without:
            found.add(name)
            for choices in _relations(stanzas[name]["Pre-Depends"]) + _relations(stanzas[name]["Depends"]):
                waiting += [providers[choice] for choice in choices if choice in providers][:1]
    return found


def _relations(field: str | None) -> list[list[str]]:
    clauses = field.split(",") if field else []
    return [[re.split(r"[\s:(]", choice.strip())[0] for choice in clause.split("|")] for clause in clauses]


def _pin(stanza: Message) -> Pin:
    return Pin(
        name=stanza["Package"],
        version=stanza["Version"],
        file=stanza["Filename"],
        hash=f"sha256:{stanza['SHA256']}",
        size=int(stanza["Size"]),
    )
