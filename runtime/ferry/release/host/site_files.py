"""Reading the site's files on the host with the rights of the service, for its start and for a reload."""

import os
import pwd
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ferry.errors import ForbiddenError, UsageError
from ferry.i18n import t
from ferry.release.host.certificates import merged_store
from ferry.settings.layout import Layout
from ferry.settings.load import load_settings
from ferry.settings.parsing import Read, read_if_there, read_pem


def owner_of(layout: Layout) -> os.stat_result:
    """Raises: ForbiddenError for anyone but that owner and root."""
    owner = layout.var.stat()
    if os.geteuid() not in (0, owner.st_uid):
        raise ForbiddenError(t("{var} belongs to another account. Use sudo.", var=layout.var))
    return owner


def groups_of(owner: os.stat_result) -> list[int]:
    with suppress(KeyError):
        return os.getgrouplist(pwd.getpwuid(owner.st_uid).pw_name, owner.st_gid)
    return []


@contextmanager
def acting_as(owner: os.stat_result) -> Iterator[None]:
    """Root must not leave files of its own in `var`, nor follow a link that the service left there."""
    if os.geteuid() == owner.st_uid:
        yield
        return
    group = os.getegid()
    os.setgroups(groups_of(owner))
    os.setegid(owner.st_gid)
    os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)


def read_as_service(path: Path, read: Read = read_if_there) -> str | None:
    if os.access(path, os.F_OK, effective_ids=True) and not os.access(path, os.R_OK, effective_ids=True):
        raise UsageError(
            t("The service's user cannot read {path}. Run: chgrp ferry {path} && chmod 640 {path}", path=path)
        )
    return read(path)


def for_reload(layout: Layout, warn: Callable[[str], None]) -> dict[str, object]:
    """What the next start would read. Raises: UsageError where that start would fail."""
    files: dict[str, str | None] = {}

    def read(path: Path) -> str | None:
        return files.setdefault(str(path), read_as_service(path))

    with acting_as(owner_of(layout)):
        service = load_settings(layout, read).service
        for name in filter(None, (service.tls_certificate, service.tls_key)):
            files[name] = read_as_service(Path(name), read_pem)
        return {"files": files, "authorities": merged_store(layout, warn)}
