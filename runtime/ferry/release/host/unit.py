"""The systemd unit, as strict as the host's systemd understands and the sandboxes inside it allow."""

from collections.abc import Sequence

from ferry.release.host.installation import SERVICE_USER, Installation

OLDEST_SYSTEMD = 219
START_SECONDS = 300
STOP_SECONDS = 330

_NO_DEVICES = "PrivateDevices=yes"
# In its place, for a bundle with a GPU back end. Each sandbox makes a /dev of its own, which has none of them.
_ONLY_GPUS = ("DevicePolicy=closed", "DeviceAllow=char-drm rw", "DeviceAllow=char-nvidia* rw")
# Each line with the first version that knows it. The service sees only the image and what `ferry serve` binds, so
# ProtectSystem=strict, ProtectHome and PrivateTmp would add little, and would hide the site's folders.
# ProtectKernelTunables, ProtectKernelLogs, ProtectHostname, ProcSubset, RestrictSUIDSGID, DynamicUser and
# MemoryDenyWriteExecute each break the sandboxes or the browser.
_HARDENING = (
    (219, "NoNewPrivileges=yes"),
    (219, "ProtectSystem=full"),
    (219, _NO_DEVICES),
    (219, "RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK"),
    (219, "SystemCallArchitectures=native"),
    (231, "RestrictRealtime=yes"),
    (232, "ProtectKernelModules=yes"),
    (232, "RemoveIPC=yes"),
    (233, "RestrictNamespaces=user mnt pid net ipc uts cgroup"),
    (235, "LockPersonality=yes"),
    (243, "OOMPolicy=continue"),
    (245, "ProtectClock=yes"),
    (247, "ProtectProc=invisible"),
)
# What it takes to enter the image as root and then become the service's user.
_TO_ENTER = "CAP_SYS_ADMIN CAP_SYS_CHROOT CAP_SYS_PTRACE CAP_SETUID CAP_SETGID CAP_DAC_OVERRIDE"
# SELinux lets systemd start only programs with certain labels, which a launcher under /data or /srv lacks. env is
# bin_t, which leads to unconfined_service_t even with NoNewPrivileges. sh alone would lead to initrc_t, which need not.
# sh comes next because env would take a path that holds "=" for a variable.
_STARTER = "/usr/bin/env /bin/sh"
_ALLOWED_CALLS = "@system-service @mount sethostname"
_REFUSED_CALLS = (
    "@clock @cpu-emulation @debug @module @obsolete @raw-io @reboot @swap "
    "acct bpf fanotify_init open_by_handle_at quotactl setdomainname syslog vhangup"
)


def _syscall_filter(systemd: int) -> list[str]:
    """A list of allowed calls refuses every call that is newer than the host's systemd or libseccomp.

    The image's glibc tries such calls first, and falls back only after ENOSYS. Bubblewrap is safer with openat2
    than with its fallback, so a systemd that may not know that call is told what to refuse instead.
    """
    if systemd < 239:
        return []
    calls = _ALLOWED_CALLS if systemd >= 247 else f"~{_REFUSED_CALLS}"
    return [f"SystemCallFilter={calls}", "SystemCallErrorNumber=ENOSYS"]


def _quoted(path: object) -> str:
    return '"' + str(path).replace("%", "%%") + '"'


def unit_text(
    installation: Installation, systemd: int, *, sandbox: bool, gpu_groups: Sequence[str] | None = None
) -> str:
    """`gpu_groups` are those that may open the host's GPUs, and None where the service has no use for one."""
    hardening = [line for since, line in _HARDENING if systemd >= since]
    if gpu_groups is not None:
        hardening.remove(_NO_DEVICES)
        hardening += [*_ONLY_GPUS, *(f"SupplementaryGroups={group}" for group in gpu_groups)]
    layout = installation.layout
    identity = [f"User={SERVICE_USER}", f"Group={SERVICE_USER}"] if sandbox else []
    writable = "ReadWritePaths" if systemd >= 231 else "ReadWriteDirectories"
    lines = [
        installation.unit_mark,
        "[Unit]",
        "Description=Ferry agent",
        "After=network.target remote-fs.target",
        *([] if gpu_groups is None else ["After=systemd-modules-load.service nvidia-persistenced.service"]),
        f"RequiresMountsFor={_quoted(installation.home)} {_quoted(layout.var)}",
        "",
        "[Service]",
        "Type=notify",
        f"ExecStart={_STARTER} {_quoted(installation.launcher)} serve",
        f"ExecReload={_STARTER} {_quoted(installation.launcher)} reload",
        *identity,
        "SyslogIdentifier=ferry",
        "Restart=always",
        "RestartSec=3",
        "# Wrong settings stay wrong until someone edits them.",
        "RestartPreventExitStatus=2",
        f"TimeoutStartSec={START_SECONDS}",
        f"TimeoutStopSec={STOP_SECONDS}",
        "# Only the service is told to stop, so that the calls in its sandboxes can finish.",
        "KillMode=mixed",
        "Delegate=yes",
        "LimitNOFILE=65536",
        "UMask=0077",
        f"CapabilityBoundingSet={'' if sandbox else _TO_ENTER}",
        f"{writable}={_quoted(layout.var)} {_quoted(layout.site_skills)}",
        *hardening,
        *_syscall_filter(systemd),
        "",
        "[Install]",
        "WantedBy=multi-user.target",
    ]
    return "\n".join(lines) + "\n"
