"""Whether a signed release may replace the installed one."""

import os
from dataclasses import dataclass

from ferry.errors import FerryError, ForbiddenError
from ferry.i18n import t
from ferry.release.format.archive import ReleaseFile
from ferry.release.format.manifest import Manifest, is_older
from ferry.release.format.signatures import TrustedKeys, fingerprint
from ferry.release.host.preflight import check_architecture


@dataclass(frozen=True)
class UpgradeOverrides:
    # The fingerprint of a key to trust from now on.
    key: str | None = None
    other_bundle: bool = False
    older: bool = False


def admit(file: ReleaseFile, release: str, installed: Manifest, trust: TrustedKeys, allowed: UpgradeOverrides) -> None:
    """Raises: FerryError saying why not, and how to insist where that is possible."""
    if file.release == release and trust.knows(file.signer):
        return
    new, signed_by = file.manifest, fingerprint(file.signer.key)
    if not trust.accepts(file.signer) and allowed.key not in (signed_by, signed_by.partition(":")[2]):
        raise ForbiddenError(
            t(
                "{path} is signed by another key, {signed_by}. This host trusts {fingerprint}. If the builder confirms "
                "the new fingerprint by another route, add --trust-key FINGERPRINT.",
                path=file.path,
                signed_by=signed_by,
                fingerprint=fingerprint(trust.key),
            )
        )
    architecture = check_architecture(os.uname().machine, new)
    if architecture.status == "failed":
        raise FerryError(architecture.detail)
    if new.name != installed.name and not allowed.other_bundle:
        raise FerryError(
            t(
                '{path} holds another bundle, "{new}", and this host runs "{installed}". To replace it anyway, add '
                "--allow-other-bundle.",
                path=file.path,
                new=new.name,
                installed=installed.name,
            )
        )
    if file.base and release not in (file.base.release, file.release):
        raise FerryError(
            t(
                "{path} updates version {version} (release {release}), and this host runs {other_version} (release "
                "{other_release}). Upgrade to {version} first, or bring the whole .run.",
                path=file.path,
                version=file.base.version,
                release=file.base.release,
                other_version=installed.version,
                other_release=release,
            )
        )
    if new.name == installed.name and is_older(new.version, installed.version) and not allowed.older:
        raise FerryError(
            t(
                "{path} holds version {version}, which is older than the installed {other_version}. Use `ferry "
                "rollback`, or add --allow-older.",
                path=file.path,
                version=new.version,
                other_version=installed.version,
            )
        )
