"""Choosing, with uv, the versions and the files that suit the image's Python rather than the builder's."""

import sys
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging import tags
from packaging.utils import parse_wheel_filename
from uv import find_uv_bin

from ferry.errors import FerryError, UsageError
from ferry.process import last_lines, run
from ferry_builder.context import BuildContext
from ferry_builder.downloads import Address
from ferry_builder.lockfile import Pin
from ferry_builder.mirrors import network_environment, pip_settings, python_indexes, without_secrets
from ferry_builder.target import GLIBC, PYTHON, PYTHON_VERSION

# The newest that uv has a name for.
_PLATFORM = "manylinux_2_40"


def uv_platform(context: BuildContext) -> str:
    return f"{context.architecture}-{_PLATFORM}"


def resolve(
    context: BuildContext,
    owner: str,
    requirements: Sequence[str],
    preferred: Sequence[Pin] = (),
    local: Mapping[str, Path] | None = None,
    *,
    wheels_only: bool = False,
) -> list[Pin]:
    """Pin `requirements` and the `local` files, by project name. Versions in `preferred` stay where they can."""
    lines = [*requirements, *(f"{name} @ {file.absolute().as_uri()}" for name, file in (local or {}).items())]
    flags = ["--only-binary", ":all:"] if wheels_only else []
    with context.cache.scratch() as folder:
        (folder / "wanted.in").write_text("\n".join(lines), encoding="utf-8")
        # uv prefers what its output file already holds.
        (folder / "chosen.txt").write_text("".join(f"{pin.name}=={pin.version}\n" for pin in preferred), "utf-8")
        _compile(context, owner, folder, "wanted.in", "--output-file", "chosen.txt", *flags)
        files = _compile(context, owner, folder, "chosen.txt", "--no-deps", "--format", "pylock.toml")
    return [_pin(context, package, local or {}) for package in tomllib.loads(files).get("packages", [])]


def best_wheel(names: Iterable[str], architecture: str) -> str | None:
    """The wheel that an installer in the image would take."""
    ranks = _ranks(architecture)
    ranked = [(ranks[tag], name) for name in names for tag in parse_wheel_filename(name)[3] if tag in ranks]
    return min(ranked)[1] if ranked else None


@cache
def _ranks(architecture: str) -> dict[tags.Tag, int]:
    names = [f"manylinux_2_{minor}" for minor in range(GLIBC[1], 4, -1)]
    platforms = [f"{name}_{architecture}" for name in (*names, "manylinux2014", "manylinux2010", "manylinux1", "linux")]
    abi = f"cp{PYTHON[0]}{PYTHON[1]}"
    ordered = [*tags.cpython_tags(PYTHON, [abi], platforms), *tags.compatible_tags(PYTHON, abi, platforms)]
    return {tag: rank for rank, tag in enumerate(ordered)}


def _compile(context: BuildContext, owner: str, folder: Path, *words: str) -> str:
    *extra, default = python_indexes(context.mirrors)
    env = network_environment() | {"UV_DEFAULT_INDEX": default, "UV_HTTP_TIMEOUT": "300"}
    env |= {"UV_INDEX": " ".join(extra)} if extra else {}
    env |= {"ALL_PROXY": proxy} if (proxy := pip_settings().proxy) else {}
    command = [find_uv_bin(), "pip", "compile", "--quiet", "--no-config", "--no-header", "--no-annotate"]
    command += ["--cache-dir", str(context.cache.used(context.cache.folder / "uv"))]
    command += ["--refresh", "--python", sys.executable]
    command += ["--python-version", PYTHON_VERSION, "--python-platform", uv_platform(context)]
    done = run([*command, *words], env=env, cwd=folder, check=False, timeout=1800)
    if done.returncode:
        kind = UsageError if "No solution found" in done.stderr else FerryError
        raise kind(
            f"{owner}: its Python packages cannot be resolved for the image's Python {PYTHON_VERSION} "
            f"on {context.architecture}:\n"
            f"{without_secrets(last_lines(done.stderr, 20))}\n"
            "Check their names and versions, and `pypi` under [mirrors] in bundle.toml."
        )
    return done.stdout


def _pin(context: BuildContext, package: dict[str, Any], local: Mapping[str, Path]) -> Pin:
    name, version = package["name"], package.get("version", "0")
    if file := local.get(name):
        return Pin(name=name, version=version, file=file.name, hash=context.cache.hash_of(file))
    wheels = {_file_name(wheel): wheel for wheel in package.get("wheels", [])}
    entry = wheels.get(best_wheel(wheels, context.architecture) or "") or package.get("sdist")
    if entry is None:
        raise UsageError(
            f"{name} comes from a repository, a folder or an address, which a lock cannot pin. "
            "Make its wheel with `pip wheel`, and name the wheel's folder in `wheels`."
        )
    if digest := entry.get("hashes", {}).get("sha256"):
        hash_, size = f"sha256:{digest}", entry.get("size")
    else:
        hash_, size = context.downloads.first_seen(Address(entry["url"], proxy=pip_settings().proxy))
    return Pin(name=name, version=version, file=_file_name(entry), hash=hash_, size=size)


def _file_name(entry: dict[str, Any]) -> str:
    return str(entry.get("name") or unquote(urlsplit(entry.get("url") or entry["path"]).path.rpartition("/")[2]))
