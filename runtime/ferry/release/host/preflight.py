"""Whether a release can run on a host, and what to do where it cannot. Pure functions of the facts."""

import errno
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ferry.i18n import sentences, t
from ferry.release.format.manifest import Manifest, Part
from ferry.release.host.installation import UNIT_FILE
from ferry.release.host.unit import OLDEST_SYSTEMD
from ferry.release.wording import size
from ferry.settings.bundle import Bundle
from ferry.settings.checks import CheckResult

OLDEST_KERNEL = (3, 10)
# The service, a few servers, and the engine's buffers.
_MEMORY_BESIDE_WEIGHTS = 1 << 30
# The default model's cache, state, checkpoints and buffers, at its context. The GGUF's header is not at hand here.
_MEMORY_FOR_A_TOKEN = 64 << 10
_PERSIST = t("and put that setting in /etc/sysctl.d/90-ferry.conf")
_NEEDS_OPENAT2 = t(
    "this release holds Debian's build of bubblewrap, which needs the system call openat2, and that is absent or "
    "filtered out here. Run `ferry lock` with a Debian mirror that has source packages, and build again."
)


@dataclass(frozen=True)
class HostFacts:
    architecture: str
    kernel: str
    is_root: bool
    memory: int
    free: int
    writable: bool
    noexec: bool
    # A folder on the way to the prefix that other accounts may not pass through.
    private_folder: Path | None
    namespace_error: str | None
    sysctls: Mapping[str, int]
    systemd: int | None
    foreign_unit: bool
    port_error: OSError | None
    gpu_lacks: str | None = None
    cuda_lacks: str | None = None


def run_preflight(
    host: HostFacts, manifest: Manifest, settings: Bundle, missing: Sequence[Part], home: Path, *, unit: bool
) -> list[CheckResult]:
    return [
        check_architecture(host.architecture, manifest),
        _kernel(host),
        _prefix(host, home, unit),
        check_disk(host.free, manifest, missing, home),
        _memory(host, manifest, settings),
        *([_gpu(host)] if settings.engine.uses_gpu else []),
        _namespaces(host, settings),
        _systemd(host, unit),
        _port(host, settings, unit),
    ]


def _result(name: str, fault: str | None, fine: str) -> CheckResult:
    return CheckResult(name=name, status="failed" if fault else "ok", detail=fault or fine)


def check_architecture(architecture: str, manifest: Manifest) -> CheckResult:
    fault = t(
        "This release is for the architecture {architecture}, and this host is {other_architecture}. Build it with "
        "`ferry build --arch {other_architecture}`.",
        architecture=manifest.architecture,
        other_architecture=architecture,
    )
    return _result("architecture", fault if architecture != manifest.architecture else None, architecture)


def _kernel(host: HostFacts) -> CheckResult:
    numbers = tuple(int(number) for number in re.findall(r"\d+", host.kernel)[:2])
    fault = None
    if numbers < OLDEST_KERNEL:
        fault = t(
            "Linux {kernel} is too old. Use a host with {names} or later.",
            kernel=host.kernel,
            names=".".join(map(str, OLDEST_KERNEL)),
        )
    elif _lacks_openat2(host):
        fault = f"Linux {host.kernel}: " + _NEEDS_OPENAT2
    return _result("kernel", fault, f"Linux {host.kernel}")


def _lacks_openat2(host: HostFacts) -> bool:
    """Told by bubblewrap's own failure. It fails so only where the build had no source to compile it from."""
    return os.strerror(errno.ENOSYS) in (host.namespace_error or "")


def _prefix(host: HostFacts, home: Path, unit: bool) -> CheckResult:
    fault = None
    if host.noexec:
        fault = t(
            "{home} is on a file system mounted noexec. Choose another with --prefix DIR, or remount it with exec.",
            home=home,
        )
    elif not host.writable:
        fault = t(
            "This account cannot write to {home}. Use sudo, or --prefix DIR --no-service with a folder of yours.",
            home=home,
        )
    elif unit and host.private_folder:
        fault = t(
            "The service's user cannot pass through {private_folder}. Choose another --prefix, or chmod o+x.",
            private_folder=host.private_folder,
        )
    return _result("prefix", fault, t("{home} is writable, and programs can run from it", home=home))


def check_disk(free: int, manifest: Manifest, missing: Sequence[Part], home: Path) -> CheckResult:
    # A file wastes half a block or so, and each release has folders of its own.
    needed = sum(part.unpacked + 3072 * part.files for part in missing) + sum(512 * p.files for p in manifest.parts)
    facts = t("{needed} needed, {free} free in {home}", needed=size(needed), free=size(free), home=home)
    fault = t("Too little disk space: {facts}. Free some, or install on another disk with --prefix DIR.", facts=facts)
    return _result("disk", fault if missing and free < needed else None, facts)


def _memory(host: HostFacts, manifest: Manifest, settings: Bundle) -> CheckResult:
    if not manifest.weights:
        return _result("memory", None, t("{memory}; the release has no model", memory=size(host.memory)))
    needed = manifest.weights + _MEMORY_BESIDE_WEIGHTS
    facts = t("{needed} needed with the model, {memory} in this host", needed=size(needed), memory=size(host.memory))
    if host.memory < needed and settings.upstreams:
        return CheckResult(
            name="memory", status="skipped", detail=t("{facts}. Only the upstreams will answer.", facts=facts)
        )
    if host.memory < needed and settings.engine.uses_gpu and not host.gpu_lacks:
        detail = t("{facts}. The model will run only if the GPU holds it.", facts=facts)
        return CheckResult(name="memory", status="skipped", detail=detail)
    fault = t("{facts}. Add memory, build with a smaller model, or name an upstream in --site FILE.", facts=facts)
    # An estimate, so it refuses no host.
    if settings.model and host.memory < (full := needed + settings.model.context * _MEMORY_FOR_A_TOKEN):
        advice = t(
            ". A long conversation may take {full}: add memory, or lower context under [model].", full=size(full)
        )
    else:
        advice = ""
    return _result("memory", fault if host.memory < needed else None, facts + advice)


def _gpu(host: HostFacts) -> CheckResult:
    if host.gpu_lacks:
        return CheckResult(
            name="gpu", status="skipped", detail=sentences(host.gpu_lacks, t("Until then the model runs on the CPU."))
        )
    if host.cuda_lacks:
        return CheckResult(
            name="gpu", status="skipped", detail=sentences(host.cuda_lacks, t("Until then Ferry tries Vulkan."))
        )
    return _result("gpu", None, t("There are a device and a driver, which the service tries at each start"))


def _namespaces(host: HostFacts, settings: Bundle) -> CheckResult:
    name = "user namespaces"
    if host.namespace_error is None:
        return _result(name, None, t("allowed"))
    if _lacks_openat2(host):
        return CheckResult(name=name, status="skipped", detail=t("cannot be tried on this kernel"))
    if not settings.service.sandbox and host.is_root:
        detail = t("Forbidden here. With sandbox = false, servers and scripts run unconfined.")
        return CheckResult(name=name, status="skipped", detail=detail)
    if host.sysctls.get("user.max_user_namespaces") == 0:
        cause = t(
            "user.max_user_namespaces is 0. As root, run `sysctl -w user.max_user_namespaces=15000`, {persist}.",
            persist=_PERSIST,
        )
    elif host.sysctls.get(sysctl := "kernel.unprivileged_userns_clone") == 0:
        cause = t("{sysctl} is 0. As root, run `sysctl -w {sysctl}=1`, {persist}.", sysctl=sysctl, persist=_PERSIST)
    elif host.sysctls.get(sysctl := "kernel.apparmor_restrict_unprivileged_userns") == 1:
        cause = t(
            "AppArmor restricts them. As root, run `sysctl -w {sysctl}=0`, {persist}.", sysctl=sysctl, persist=_PERSIST
        )
    else:
        cause = t(
            "{namespace_error}. A chroot forbids them, and so does a container unless it is started with seccomp "
            "unconfined and /proc unmasked.",
            namespace_error=host.namespace_error.rstrip("."),
        )
    otherwise = t("Or do without sandboxes: install as root with --site FILE, holding [service] sandbox = false.")
    return _result(
        name,
        t("The sandboxes need them, and this host forbids them: {cause} {otherwise}", cause=cause, otherwise=otherwise),
        "",
    )


def _systemd(host: HostFacts, unit: bool) -> CheckResult:
    if not unit:
        return CheckResult(name="systemd", status="skipped", detail=t("not needed with --no-service"))
    fault = None
    if host.systemd is None:
        fault = t("This host was not booted by systemd. Install with --no-service, and run `ferry serve` yourself.")
    elif host.systemd < OLDEST_SYSTEMD:
        fault = t(
            "systemd {systemd} is older than {oldest_systemd}. Install with --no-service.",
            systemd=host.systemd,
            oldest_systemd=OLDEST_SYSTEMD,
        )
    elif not host.is_root:
        fault = t("Only root can create the service. Use sudo, or --prefix DIR --no-service.")
    elif host.foreign_unit:
        fault = t(
            "{unit_file} belongs to another installation. Uninstall that one, or use --no-service.", unit_file=UNIT_FILE
        )
    return _result("systemd", fault, t("version {systemd}", systemd=host.systemd))


def _port(host: HostFacts, settings: Bundle, unit: bool) -> CheckResult:
    address = f"{settings.service.host}:{settings.service.port}"
    fix = t("under [service] in site.toml, and pass that file with --site FILE")
    lowest = host.sysctls.get("net.ipv4.ip_unprivileged_port_start", 1024)
    fault = None
    if 0 < settings.service.port < lowest and (unit or not host.is_root):
        fault = t(
            "Only root may listen on {address}, and the service is not root. Set a port from {lowest} up {fix}.",
            address=address,
            lowest=lowest,
            fix=fix,
        )
    elif host.port_error and host.port_error.errno == errno.EADDRINUSE:
        fault = t(
            "{address} is taken. Stop the program that has it, or set another port {fix}.", address=address, fix=fix
        )
    elif host.port_error:
        fault = t("{address} is not an address of this host. Set another host {fix}.", address=address, fix=fix)
    return _result("port", fault, address)
