"""npm packages. Debian's npm chooses and downloads them, so the builder's machine needs no Node."""

import base64
import json
import os
import re
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ferry.errors import UsageError
from ferry_builder import trees
from ferry_builder.context import BuildContext, Recipe
from ferry_builder.debian.groups import ADDON_TOOLS, NPM, tool_root
from ferry_builder.downloads import mismatch
from ferry_builder.lockfile import Pin, SectionKey
from ferry_builder.mirrors import certificates, network_environment
from ferry_builder.sysroot import ProgramError

_CPUS = {"x86_64": "x64", "aarch64": "arm64"}
_FROM_REGISTRY = re.compile(r"(@[\w.~-]+/)?\w[\w.~-]*(@[^/:]+)?")
_ADVICE = "Check the names and versions, ~/.npmrc, and `npm` under [mirrors] in bundle.toml."


def resolve(context: BuildContext, owner: str, wanted: Sequence[str]) -> list[Pin]:
    for each in wanted:
        if not _FROM_REGISTRY.fullmatch(each):
            raise UsageError(
                f"{owner}.npm: give a registry's package as NAME or NAME@VERSION. A folder goes in `path`."
            )
    with context.cache.scratch() as folder:
        trees.write(folder, "package.json", "{}")
        command = ["install", "--package-lock-only", "--lockfile-version=3", "--ignore-scripts", "--", *wanted]
        _npm(context, folder, command, f"{owner}: its npm packages cannot be resolved")
        return pins_in(json.loads((folder / "package-lock.json").read_bytes()), context.architecture)


def pins_in(package_lock: dict[str, Any], architecture: str) -> list[Pin]:
    """What npm would install on the image's platform."""
    pins = []
    for path, entry in sorted(package_lock["packages"].items()):
        suits = _allows(entry.get("os"), "linux") and _allows(entry.get("cpu"), _CPUS[architecture])
        if not path or entry.get("inBundle") or not suits:
            continue
        name = entry.get("name") or path.rpartition("node_modules/")[2]
        if "integrity" not in entry or entry.get("resolved", "").startswith("git"):
            raise UsageError(f"The npm package {name} comes from outside the registry, which a lock cannot pin.")
        algorithm, _, digest = max(entry["integrity"].split(), key=len).partition("-")
        hash_ = f"{algorithm}:{base64.b64decode(digest).hex()}"
        scripts = entry.get("hasInstallScript", False)
        pins.append(Pin(name=name, version=entry["version"], file=path, hash=hash_, scripts=scripts))
    return pins


def modules_recipe(context: BuildContext, name: str, key: SectionKey, path: str, command: str | None = None) -> Recipe:
    """The packages of a section, in `path`/node_modules. As with npx, `command` may be the name of one of them."""
    pins = context.pins(key)
    scripted = sorted({pin.name for pin in pins if pin.scripts})
    if scripted and context.is_cross:
        context.progress.notice(
            f"Warning: {key.owner}: the install scripts of {', '.join(scripted)} cannot run for "
            f"{context.architecture} here. The rehearsal shows whether the server works without them."
        )
        scripted = []

    def fill(tree: Path) -> None:
        _fetch(context, key.owner, pins)
        for pin in pins:
            with tarfile.open(context.downloads.path(pin)) as archive:
                trees.extract(archive, tree / path / pin.file, trees.below_top)
        for pin in pins:
            _link_commands(tree, path, pin, command)
        if scripted:
            _run_scripts(context, key.owner, scripted, tree, path)

    return Recipe(name, [path, command, pins, context.pins(ADDON_TOOLS) if scripted else None], fill)


def _allows(listed: list[str] | str | None, value: str) -> bool:
    names = [listed] if isinstance(listed, str) else listed or []
    named = [name for name in names if not name.startswith("!")]
    return f"!{value}" not in names and (not named or value in named or "any" in named)


def _fetch(context: BuildContext, owner: str, pins: Sequence[Pin]) -> None:
    if not (missing := context.downloads.missing(pins)):
        return
    with context.cache.scratch() as folder, context.progress.step(f"Downloading npm packages for {owner}"):
        command = ["pack", "--ignore-scripts", "--", *(f"{pin.name}@{pin.version}" for pin in missing)]
        _npm(context, folder, command, f"{owner}: its npm packages cannot be downloaded")
        for pin in missing:
            file = folder / f"{pin.name.lstrip('@').replace('/', '-')}-{pin.version}.tgz"
            if (found := context.downloads.keep(file, pin.hash.partition(":")[0])) != pin.hash:
                raise mismatch(pin, found, "the npm registry")


def _npm(context: BuildContext, folder: Path, command: Sequence[str], what: str) -> None:
    env = {name.lower() if name.upper().startswith("NPM_") else name: v for name, v in network_environment().items()}
    user_file = Path(env.pop("npm_config_userconfig", Path.home() / ".npmrc"))
    settings = "\n".join(file.read_text("utf-8-sig") for file in (Path("/etc/npmrc"), user_file) if file.is_file())
    # Tokens are often kept in variables that the file names.
    env |= {name: os.environ[name] for name in re.findall(r"\$\{(\w+)\??\}", settings) if name in os.environ}
    own = env.pop("npm_config_cafile", None) or next(iter(re.findall(r"(?m)^cafile\s*=\s*(.+?)\s*$", settings)), None)
    read = {}
    if authorities := own or os.environ.get("NODE_EXTRA_CA_CERTS") or certificates():
        read["/opt/authorities.pem"] = Path(authorities).expanduser()
        env["npm_config_cafile"] = "/opt/authorities.pem"
    if context.mirrors.npm:
        env["npm_config_registry"] = context.mirrors.npm
    trees.write(folder, "npmrc", settings)
    context.cache.used(context.cache.folder / "npm").mkdir(parents=True, exist_ok=True)
    flags = ["--userconfig=/work/npmrc", "--cache=/cache", "--no-audit", "--no-fund", "--no-update-notifier"]
    tool_root(context, NPM).run(
        ["npm", *flags, "--loglevel=error", "--fetch-retries=4", *command],
        what=what,
        read=read,
        write={"/work": folder, "/cache": context.cache.folder / "npm"},
        env=env,
        cwd="/work",
        network=True,
        hint=_ADVICE,
    )


def _link_commands(tree: Path, path: str, pin: Pin, command: str | None) -> None:
    package = tree / path / pin.file
    commands = json.loads((package / "package.json").read_bytes()).get("bin") or {}
    folder = f"{path}/{pin.file.rpartition('node_modules/')[0]}node_modules/.bin"
    commands = {pin.name: commands} if isinstance(commands, str) else commands
    if command == Path(pin.name).name and len(scripts := set(commands.values())) == 1:
        commands[command] = scripts.pop()
    for name, script in commands.items():
        file = (package / script).resolve()
        if file.is_file() and file.is_relative_to(package.resolve()):
            # As npm does: a script published from Windows would ask for "node\r".
            file.write_bytes(re.sub(rb"\A(#![^\n]*)\r\n", rb"\1\n", file.read_bytes()))
            file.chmod(0o755)
            trees.link(tree, f"{folder}/{Path(name).name}", f"/{file.relative_to(tree.resolve())}")


def _run_scripts(context: BuildContext, owner: str, packages: Sequence[str], tree: Path, path: str) -> None:
    """Compile native addons against the image's Node. With no network, a script can fetch nothing unpinned."""
    root = tool_root(context, ADDON_TOOLS)
    for package in packages:
        try:
            root.run(
                ["npm", "rebuild", "--loglevel=error", "--no-bin-links", "--nodedir=/usr", package],
                what=f"Warning: {owner}: the install script of {package} failed",
                write={"/ferry": tree / "ferry"},
                env={"JOBS": "max"},
                cwd=f"/{path}",
                hint="It runs with no network. The rehearsal shows whether the server works without it.",
            )
        except ProgramError as error:
            context.progress.notice(str(error))
