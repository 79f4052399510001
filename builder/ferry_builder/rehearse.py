"""Installing the packed file and running its checks, without root, on a host that has only busybox and no network."""

import json
import shlex
from pathlib import Path

import tomlkit

from ferry.errors import FerryError
from ferry.process import last_lines, run
from ferry.release.format.manifest import BUBBLEWRAP, Manifest
from ferry.release.host.launcher import through_loader
from ferry.release.wording import check_lines, failures
from ferry.settings.checks import CheckResult
from ferry_builder.pack_installer import Installer
from ferry_builder.virtual_machine import VirtualMachine

_COMMANDS = ("sh", "cat", "chmod", "dirname", "head", "mkdir", "rm", "rmdir", "sha256sum", "tail", "uname", "wc")
_OPTIONS = ("--prefix", "/rehearsal", "--no-service", "--rehearsal", "--json")
_SECONDS = 3600
_STAND_IN = {"url": "http://127.0.0.1:9/v1", "model": "rehearsal-stand-in"}


def rehearse(
    file: Path, installer: Installer, manifest: Manifest, scratch: Path, machine: VirtualMachine | None = None
) -> list[CheckResult]:
    """Raises: FerryError saying which checks failed and why."""
    install = ["sh", f"/media/{file.name}", "install", *_OPTIONS]
    if machine:
        results = _emulated(install, file, manifest, scratch.absolute(), machine)
    else:
        results = _in_namespaces(install, file, installer, manifest, scratch.absolute())
    if failed := failures(results):
        raise FerryError(f"The rehearsal failed, so no file was written.\n{check_lines(failed)}")
    return results


def _emulated(
    install: list[str], file: Path, manifest: Manifest, scratch: Path, machine: VirtualMachine
) -> list[CheckResult]:
    """An emulated chat model is too slow to ask, so the service is given an upstream in its place."""
    upstreams = [*manifest.bundle.get("upstreams", []), _STAND_IN]
    site = scratch / "site.toml"
    site.write_text(tomlkit.dumps({"gateway": {"local_fallback": False}, "upstreams": upstreams}), encoding="utf-8")
    volumes = scratch.glob(f"{file.stem}.[0-9][0-9][0-9]") if file.suffix == ".001" else [file]
    room = sum(part.unpacked + 8192 * part.files for part in manifest.parts)
    said = machine.run(shlex.join([*install, "--site", "/media/site.toml"]), [site, *volumes], scratch, room)
    skipped = {"64 KB pages": "the emulated kernel has pages of 4 KB, so only the files' layout was checked"}
    if any(part.name == "model:chat" for part in manifest.parts):
        skipped["model"] = "it is too slow on an emulated CPU"
    return [
        *(each for each in _results(said.stdout, said.stderr) if each.name != f"upstream {_STAND_IN['model']}"),
        *(
            CheckResult(name=name, status="skipped", detail=f"not rehearsed: {why}", local=False)
            for name, why in skipped.items()
        ),
    ]


def _in_namespaces(
    install: list[str], file: Path, installer: Installer, manifest: Manifest, scratch: Path
) -> list[CheckResult]:
    tools, prefix, programs = scratch / "tools", scratch / "prefix", scratch / "bin"
    for folder in (tools, prefix, programs):
        folder.mkdir()
    (programs / "busybox").write_bytes(installer.busybox.read_bytes())
    (programs / "busybox").chmod(0o755)
    for name in _COMMANDS:
        (programs / name).symlink_to("busybox")
    run([programs / "busybox", "tar", "-xzof", installer.bootstrap.absolute(), "-C", tools])

    host: list[str | Path] = [
        *("--unshare-user", "--uid", "1000", "--gid", "1000", "--unshare-net", "--die-with-parent"),
        *("--ro-bind", programs, "/bin", "--ro-bind", file.parent.absolute(), "/media", "--bind", prefix, "/rehearsal"),
        *("--bind", "/proc", "/proc", "--ro-bind-try", "/sys", "/sys", "--dev", "/dev", "--dir", "/tmp"),
    ]
    bubblewrap = through_loader(Path(), manifest.interpreter, BUBBLEWRAP)
    command: list[str | Path] = [*bubblewrap, *host, *install]
    done = run(command, cwd=tools, timeout=_SECONDS, check=False)
    if done.stderr.startswith("bwrap:"):
        raise FerryError(
            f"The rehearsal needs user namespaces, and this machine forbids them: {done.stderr.strip()}\n"
            "Allow them (on Ubuntu: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0), "
            "or build with --no-rehearse."
        )
    return _results(done.stdout, done.stderr)


def _results(stdout: str, stderr: str) -> list[CheckResult]:
    if not stdout.strip():
        raise FerryError(f"The rehearsal failed: the packed file does not install.\n{last_lines(stderr, 30)}")
    return [CheckResult.model_validate(result) for result in json.loads(stdout)]
