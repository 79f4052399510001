"""What the service sees: the image, with the few paths of the host that its settings name grafted in."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ferry.release.host.certificates import IMAGE_STORE
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.settings.shards import shard_names

# The image as it was built, from which the sandboxes are made. Nothing of the host's shows under it.
PRISTINE = Path("/image")
_ROOT = Path("/")
_OWN = {Path("/proc"), Path("/sys"), Path("/dev"), Path("/tmp"), Path("/run")}


def host_paths(layout: Layout, settings: Settings, notify_socket: str | None) -> dict[Path, bool]:
    """Each path of the host that the service needs, and whether it may write there."""
    named = [
        *(
            name
            for each in (settings.model, settings.embedding)
            if each and each.path
            for name in shard_names(each.path)
        ),
        settings.model and settings.model.projector_path,
        settings.service.tls_certificate,
        settings.service.tls_key,
        settings.agent.instructions,
    ]
    files = [layout.site_file, layout.secrets_file, *(layout.etc / name for name in named if name)]
    paths = {Path("/etc/hosts"): False, Path("/etc/resolv.conf"): False}
    if notify_socket and notify_socket.startswith("/"):
        paths[Path(notify_socket)] = False
    for file in files:
        target = file.parent / file.readlink() if file.is_relative_to(layout.etc) and file.is_symlink() else file
        if not (target := Path(os.path.normpath(target))).is_relative_to(layout.etc):
            paths[target] = False
    for folder in settings.folders.values():
        path = _reachable(Path(os.path.normpath(folder.path)))
        if path != _ROOT and path not in _OWN and not _is_the_images(layout.system, path):
            paths[path] = paths.get(path, False) or folder.access == "write"
    paths |= {layout.etc: False, layout.site_skills: True, layout.var: True}
    return {path: writable for path, writable in paths.items() if os.access(path, os.F_OK)}


def _reachable(path: Path) -> Path:
    """Binding the parent of a folder that is absent or closed lets `doctor` say which, and a later mount show."""
    return next(each for each in (path, *path.parents) if os.access(each, os.F_OK))


def _is_the_images(system: Path, path: Path) -> bool:
    """Whether the host's folder would hide files that the service runs on."""
    inside = system / path.relative_to(_ROOT)
    return path.parts[1] in ("usr", "etc", "ferry") and inside.is_dir() and any(inside.iterdir())


def mount_arguments(system: Path, paths: dict[Path, bool], authorities: Path, drivers: Sequence[str] = ()) -> list[str]:
    """Bubblewrap's arguments for that view."""
    arguments = [
        *("--ro-bind", system, PRISTINE, "--ro-bind", authorities, PRISTINE / IMAGE_STORE),
        *("--bind", "/proc", "/proc", "--bind-try", "/sys", "/sys", "--dev-bind", "/dev", "/dev"),
        *("--tmpfs", "/tmp", "--tmpfs", "/run", *drivers),
    ]
    # Left to itself bubblewrap makes these for their owner alone, and with sandbox = false that is root.
    for folder in sorted({parent for path in paths for parent in path.parents}):
        inside = system / folder.relative_to(_ROOT)
        if not any(each.is_symlink() for each in (inside, *inside.parents) if system in each.parents):
            arguments += ["--dir", folder]
    arguments += _image(system, _ROOT, paths)
    for path in sorted(paths):
        arguments += ["--bind" if paths[path] else "--ro-bind", path, path]
    return [str(word) for word in (*arguments, "--remount-ro", "/")]


def _image(system: Path, folder: Path, paths: dict[Path, bool]) -> Iterator[str | Path]:
    # A mount point cannot be made in the read-only image, so a folder that needs one is rebuilt entry by entry.
    for source in sorted((system / folder.relative_to(_ROOT)).iterdir()):
        inside = folder / source.name
        if inside in _OWN or inside in paths:
            continue
        if source.is_symlink():
            yield from ("--symlink", source.readlink(), inside)
        elif any(inside in path.parents for path in paths):
            yield from _image(system, inside, paths)
        elif folder == _ROOT:
            yield from ("--ro-bind", source, inside)
        else:
            yield from ("--symlink", PRISTINE / inside.relative_to(_ROOT), inside)
