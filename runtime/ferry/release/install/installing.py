"""`sh FILE.run check` and `sh FILE.run install`."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from ferry.errors import ConflictError, FerryError, UsageError
from ferry.i18n import t
from ferry.release.format.archive import ReleaseFile
from ferry.release.format.signatures import TrustedKeys
from ferry.release.host import systemd
from ferry.release.host.admin_api import as_admin, record, run_checks
from ferry.release.host.installation import Installation
from ferry.release.host.lifecycle import any_service, stand_by
from ferry.release.host.preflight import run_preflight
from ferry.release.host.probing import probe_host
from ferry.release.install.configuring import configure, prepare_site, refuse_occupied, write_launcher
from ferry.release.install.storing import Say, exclusively, missing_parts, replace_symlink, store
from ferry.release.install.verifying import faults_in_tree
from ferry.release.wording import check_lines, failures, size
from ferry.settings.checks import CheckResult
from ferry.settings.layout import Layout
from ferry.settings.load import Settings, load_settings


@dataclass(frozen=True)
class InstallOptions:
    installation: Installation
    # The bootstrap's tree, which is scratch space too.
    tools: Path
    unit: bool = True
    checks: bool = True
    rehearsal: bool = False
    site: Path | None = None
    secrets: Path | None = None


@dataclass(frozen=True)
class InstallResult:
    settings: Settings
    checks: list[CheckResult] = field(default_factory=list)
    setup_link: str | None = None


@dataclass(frozen=True)
class _Proposed(Layout):
    """The layout as it would be with the files that were given."""

    site: Path | None
    secrets: Path | None

    @property
    def site_file(self) -> Path:
        return self.site or super().site_file

    @property
    def secrets_file(self) -> Path:
        return self.secrets or super().secrets_file


def _proposed_settings(file: ReleaseFile, options: InstallOptions) -> Settings:
    for given in (options.site, options.secrets):
        if given and not given.is_file():
            raise UsageError(t("{given} is not a file.", given=given))
    layout, content = options.installation.layout, options.tools / "ferry"
    content.mkdir(exist_ok=True)
    (content / "bundle.json").write_text(json.dumps(file.manifest.bundle), encoding="utf-8")
    (content / "instructions.md").touch()
    etc = layout.etc if os.access(layout.etc, os.X_OK) else content
    return load_settings(_Proposed(options.tools, content, etc, layout.var, options.site, options.secrets))


def check_host(file: ReleaseFile, options: InstallOptions) -> tuple[Settings, list[CheckResult]]:
    installation, settings = options.installation, _proposed_settings(file, options)
    # These separate or stand for something in the loader's path, or in a unit file.
    if odd := [each for each in str(installation.home) if each in ":;$\\\"'" or not each.isprintable()]:
        raise UsageError(t("The prefix cannot hold the character {odd!r}. Choose another.", odd=odd[0]))
    host = probe_host(installation, options.tools, file.manifest.interpreter, settings, options.unit)
    missing = missing_parts(installation, file.manifest)
    return settings, run_preflight(host, file.manifest, settings, missing, installation.home, unit=options.unit)


def install(file: ReleaseFile, options: InstallOptions, say: Say) -> InstallResult:
    """Install the release, or finish or repair an installation of the same one."""
    installation, layout = options.installation, options.installation.layout
    unit = options.unit or installation.has_unit
    with exclusively(installation, say):
        current = installation.current()
        if current not in (None, file.release):
            raise ConflictError(
                t(
                    "Release {current} is installed here, and this file holds {release}. To change to it, run: "
                    "{command} upgrade {path}",
                    current=current,
                    release=file.release,
                    command=installation.command,
                    path=file.path,
                )
            )
        refuse_occupied(installation, unit=unit)
        settings, findings = check_host(file, options)
        say(check_lines(findings))
        # Without a unit nothing listens yet, so the port can still be changed.
        if faults := [each.name for each in failures(findings) if unit or each.name != "port"]:
            raise FerryError(t("This host is not ready ({faults}). Nothing was changed.", faults=", ".join(faults)))

        repaired = _put_in_place(installation, file, say)
        resettled = prepare_site(installation, options.site, options.secrets, unit=unit)
        systemd.relabel(installation.home, layout.etc, layout.var)
        rewritten = configure(installation, unit=unit)
        if unit:
            say(t("Starting ferry.service"))
            systemd.enable()
            systemd.start(again=repaired or resettled or rewritten)
        elif repaired:
            stand_by(layout)
        if not (unit or options.checks):
            return InstallResult(settings)
        with any_service(layout):
            record(layout, "install", {"to": file.release})
            link = as_admin(layout, "/api/setup-link")["link"]
            if not options.checks:
                return InstallResult(settings, setup_link=link)
            say(t("Running the checks"))
            return InstallResult(settings, run_checks(layout, "rehearsal" if options.rehearsal else "all"), link)


def _put_in_place(installation: Installation, file: ReleaseFile, say: Say) -> bool:
    """Return whether an installed copy had to be repaired."""
    folder, manifest = installation.releases / file.release, file.manifest
    faults = []
    if installation.current():
        say(t("Release {release} is already installed. Verifying it", release=file.release))
        faults = faults_in_tree(installation, manifest, folder / "root")
        if faults:
            say(
                t("Repairing it: {path} {what}", path=faults[0].path, what=faults[0].what)
                + (t(", and more") if faults[1:] else "")
            )
    else:
        say(t("Verifying and unpacking {sum}", sum=size(sum(part.unpacked for part in file.parts))))
    store(installation, file, spoiled=[fault.part for fault in faults if fault.part], relink=bool(faults))
    try:
        trust = TrustedKeys.load(installation.trust_file)
    except FerryError:
        trust = None
    # After a rollback the installed release's key may be a retired one, which must stay retired.
    if trust is None or installation.current() is None:
        TrustedKeys(key=file.signer.key).save(installation.trust_file)
    write_launcher(installation)
    replace_symlink(installation.releases / "current", file.release)
    return bool(faults)
