"""`sh FILE.run unpack DIR`: the image as a container's root file system."""

from pathlib import Path

from ferry.errors import ConflictError
from ferry.i18n import t
from ferry.release.format.archive import ReleaseFile
from ferry.release.format.manifest import MANIFEST, SIGNATURE
from ferry.release.host.installation import SYSTEM_COMMAND, Installation
from ferry.release.host.launcher import launcher_script, write_release_script


def unpack_root(file: ReleaseFile, root: Path) -> None:
    """It is laid out as a system install whose one release has the container's root for its own."""
    if root.exists() and any(root.iterdir()):
        raise ConflictError(t("{root} is not empty. Name a new folder.", root=root))
    file.check_all()
    for part in file.parts:
        file.unpack(part, root)

    def inside(path: Path) -> Path:
        (root / path.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        return root / path.relative_to("/")

    installation = Installation(None)
    release = installation.releases / file.release
    inside(release / MANIFEST).write_bytes(file.text)
    inside(release / SIGNATURE).write_bytes(file.signature)
    inside(release / "root").symlink_to("/")
    write_release_script(inside(release), Path("/"), file.manifest.interpreter)
    inside(installation.releases / "current").symlink_to(file.release)
    inside(installation.launcher).write_text(launcher_script(installation), encoding="utf-8")
    inside(installation.launcher).chmod(0o755)
    inside(SYSTEM_COMMAND).symlink_to(installation.launcher)
    layout = installation.layout
    for folder in (layout.site_skills, layout.authorities, layout.var):
        inside(folder).mkdir(exist_ok=True)
