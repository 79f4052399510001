"""Everything of an installation but its releases: the launcher, the site's folders, the account and the unit."""

import os
import re
import shutil
from pathlib import Path

from ferry.errors import ConflictError, ForbiddenError
from ferry.files import write_atomically
from ferry.i18n import t
from ferry.release.host import systemd
from ferry.release.host.installation import SYSTEM_COMMAND, Installation
from ferry.release.host.launcher import launcher_script
from ferry.release.host.lifecycle import is_running
from ferry.release.install.storing import Say, exclusively, replace_symlink
from ferry.settings.load import load_settings

_SITE = """\
# This site's settings, under the same keys as in bundle.toml. They survive upgrades. `ferry reload` applies them.
#
# [service]
# host = "0.0.0.0"
# port = 8600
#
# [[upstreams]]
# url = "http://llm.corp.example:8000/v1"
# model = "qwen3-32b"
# api_key = "${LLM_KEY}"
"""
_SECRETS = "# NAME=value, one to a line. Settings refer to them as ${NAME}.\n"


def refuse_occupied(installation: Installation, *, unit: bool) -> None:
    """Raises: ConflictError where installing would overwrite, prune or take over what is not Ferry's."""
    var, launcher = installation.layout.var, installation.launcher
    stored = (*installation.releases.glob("*"), *installation.parts.glob("*"))
    foreign = [path for path in stored if not re.fullmatch(r"\.?current|[0-9a-f]{64}|.+-[0-9a-f]{12}", path.name)]
    if launcher.exists() and b"FERRY_PREFIX=" not in launcher.read_bytes():
        foreign.append(launcher)
    if installation.prefix is None:
        foreign += (
            [SYSTEM_COMMAND] if SYSTEM_COMMAND.exists() and SYSTEM_COMMAND.resolve() != launcher.resolve() else []
        )
    elif unit and not installation.layout.site_file.exists():
        foreign += var.glob("*")
    if foreign:
        raise ConflictError(
            t("{foreign} is not Ferry's, and is in the way. Move it, or choose another --prefix.", foreign=foreign[0])
        )


def write_launcher(installation: Installation) -> None:
    write_atomically(installation.launcher, launcher_script(installation), 0o755)
    if installation.prefix is None:
        SYSTEM_COMMAND.parent.mkdir(parents=True, exist_ok=True)
        replace_symlink(SYSTEM_COMMAND, str(installation.launcher))


def prepare_site(installation: Installation, site: Path | None, secrets: Path | None, *, unit: bool) -> bool:
    """Make what is absent, and put the given files in place. Return whether those changed anything."""
    layout = installation.layout
    for folder, mode in ((layout.etc, 0o750), (layout.site_skills, 0o755), (layout.authorities, 0o755)):
        folder.mkdir(mode, parents=True, exist_ok=True)
    # Other accounts may pass through to the socket. What the service makes inside is closed to them.
    layout.var.mkdir(0o711, parents=True, exist_ok=True)
    changed = False
    for path, given, blank in ((layout.site_file, site, _SITE), (layout.secrets_file, secrets, _SECRETS)):
        content = given.read_bytes() if given else blank.encode()
        if not path.exists() or (given and content != path.read_bytes()):
            write_atomically(path, content, 0o640 if unit else 0o600)
            changed = changed or given is not None
    if unit:
        user = systemd.service_user(installation)
        for path in (layout.etc, layout.site_file, layout.secrets_file):
            os.chown(path, -1, user.pw_gid)
            path.chmod(path.stat().st_mode | (0o050 if path.is_dir() else 0o040))
        for folder in (layout.var, layout.site_skills):
            _hand_over(folder, user.pw_uid, user.pw_gid)
    return changed


def _hand_over(folder: Path, user: int, group: int) -> None:
    if folder.stat().st_uid == user:
        return
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            os.lchown(Path(parent, name), user, group)
    # Last, so that an interrupted run is taken up again.
    os.chown(folder, user, group)


def configure(installation: Installation, *, unit: bool) -> bool:
    """Write the launcher and the unit as the current release wants them. Return whether the unit changed."""
    write_launcher(installation)
    if not unit:
        return False
    settings = load_settings(installation.layout)
    return systemd.write_unit(installation, sandbox=settings.service.sandbox, gpu=settings.engine.uses_gpu)


def uninstall(installation: Installation, say: Say) -> list[Path]:
    """Remove everything but the data, and return where that is."""
    layout = installation.layout
    if installation.has_unit and os.geteuid() != 0:
        raise ForbiddenError(t("Only root can remove the service. Use sudo."))
    with exclusively(installation, say):
        if installation.has_unit:
            systemd.remove_unit()
        if is_running(layout):
            raise ConflictError(
                t("`{command} serve` is still running. Stop it, then uninstall.", command=installation.command)
            )
        if installation.prefix is None:
            SYSTEM_COMMAND.unlink(missing_ok=True)
        for file in (installation.launcher, installation.trust_file, installation.pending_file):
            file.unlink(missing_ok=True)
        for folder in (installation.releases, installation.parts, layout.cache):
            shutil.rmtree(folder, ignore_errors=True)
    for folder in (installation.launcher.parent, installation.home):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
    return [layout.etc, layout.var]
