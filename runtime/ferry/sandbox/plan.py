"""The files, the environment and bubblewrap's arguments for one sandbox, decided without starting anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from ferry.errors import FerryError
from ferry.i18n import t
from ferry.release.format.manifest import BUBBLEWRAP
from ferry.sandbox.launch import UID
from ferry.sandbox.rules import PROXY_URL
from ferry.sandbox.spec import CACHE, EMBEDDINGS, FOLDERS, HOME, INDEXES, SERVERS, WORKSPACE, SandboxSpec
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.settings.secrets import CALLER
from ferry.settings.tools import Folder, Grants, Server

AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
# These replace the image's own, under /etc.
ETC_FILES = {
    "passwd": f"ferry:x:{UID}:{UID}::{HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "group": f"ferry:x:{UID}:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost ferry\n",
    "resolv.conf": "nameserver 127.0.0.1\n",
}
_ONLY_FOR_THE_GATE = {"allow", "guard", "ask", "deny", "repeatable", "trusted", "groups"}
_IMAGE_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin")
_NETWORK_ENV = {
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), PROXY_URL),
    # These libraries carry their own lists of authorities, which lack the site's.
    **dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"), AUTHORITIES),
}


@dataclass(frozen=True)
class Mount:
    inside: str
    source: Path
    writable: bool = False
    optional: bool = False
    own: bool = False  # Made where it is missing.


def etc_folder(layout: Layout) -> Path:
    return layout.cache / "sandbox-etc"


def merged_authorities(layout: Layout) -> Path:
    return layout.cache / "ca-certificates.crt"


def authorities_file(layout: Layout) -> Path:
    """The certificate authorities to believe: with the host's and the site's, once `ferry serve` has merged them."""
    merged = merged_authorities(layout)
    return merged if merged.exists() else layout.system / AUTHORITIES.lstrip("/")


def data_folder(layout: Layout, owner: str, user: str) -> Path:
    return layout.var / "data" / _own_path(owner, user)


def cache_folder(layout: Layout, owner: str, user: str) -> Path:
    return layout.cache / "users" / _own_path(owner, user)


def index_folder(layout: Layout, name: str) -> Path:
    return layout.cache / "indexes" / name


def embeddings_socket(layout: Layout) -> Path:
    return layout.cache / "embeddings/socket"


def _own_path(owner: str, user: str) -> Path:
    # Quoting keeps "@" for Ferry's own use, and leaves no "/" or "..".
    return Path(quote(user, safe="").replace(".", "%2E") or "@shared", quote(owner, safe=""))


def mounts(spec: SandboxSpec, layout: Layout, settings: Settings) -> list[Mount]:
    """Everything that the sandbox sees besides the image's system."""
    # Indexers share no home, through which one folder's text could reach another's index.
    home = index_folder(layout, spec.indexing) if spec.indexing else data_folder(layout, spec.owner, spec.user)
    found = [Mount(HOME, home, writable=True, own=True)]
    if spec.workspace and spec.grants.workspace != "none":
        found.append(Mount(WORKSPACE, spec.workspace, writable=spec.grants.workspace == "write" and not spec.read_only))
    for name, folder in _folders(spec, settings).items():
        writable = folder.access == "write" and not (spec.indexing or spec.grants.undoable)
        found.append(Mount(f"{FOLDERS}/{name}", Path(folder.path), writable, optional=True))
    if _keeps_indexes(spec):
        cache = home if spec.indexing else cache_folder(layout, spec.owner, spec.user)
        found.append(Mount(CACHE, cache, writable=True, own=True))
        found.append(Mount(EMBEDDINGS, embeddings_socket(layout).parent, optional=True))
        found += [Mount(f"{INDEXES}/{n}", index_folder(layout, n), optional=True) for n in _indexed(spec, settings)]
    binds = {f"{SERVERS}/{name}": layout.content / "servers" / name for name in _lenders(spec, settings)}
    return found + [Mount(inside, source) for inside, source in sorted({**binds, **spec.binds}.items())]


def _lenders(spec: SandboxSpec, settings: Settings) -> list[str]:
    """The servers whose packages it can import. One that lends is among its own."""
    servers = settings.servers.items()
    return [
        name for name, each in servers if each.lends_to(spec.owner) or (each.lends and spec.owner == f"servers.{name}")
    ]


def _folders(spec: SandboxSpec, settings: Settings) -> dict[str, Folder]:
    if spec.indexing:
        return {spec.indexing: settings.folders[spec.indexing]}
    return {
        name: folder
        for name, folder in settings.folders.items()
        if folder.given_to(spec.owner) and (not folder.groups or spec.every_group or spec.groups & {*folder.groups})
    }


def _keeps_indexes(spec: SandboxSpec) -> bool:
    return isinstance(spec.grants, Server) and bool(spec.grants.indexer)


def _indexed(spec: SandboxSpec, settings: Settings) -> list[str]:
    return [name for name, folder in _folders(spec, settings).items() if folder.index and not spec.indexing]


def environment(
    spec: SandboxSpec, layout: Layout, settings: Settings, timezone: str, *, proxied: bool = True
) -> dict[str, str]:
    own = {name: value.replace(f"${{{CALLER}}}", spec.user) for name, value in spec.grants.env.items()}
    service = settings.service
    indexes = {
        "FERRY_SERVER_CACHE": CACHE,
        "FERRY_INDEXES": ":".join(f"{INDEXES}/{n}" for n in _indexed(spec, settings)),
    }
    if (socket := embeddings_socket(layout)).exists():
        indexes["FERRY_EMBEDDINGS"] = f"{EMBEDDINGS}/{socket.name}"
    lenders = _lenders(spec, settings)
    # matplotlib finds a Chinese font only where its settings name one.
    plotting = [name for name in lenders if (layout.content / "servers" / name / "src/matplotlibrc").exists()]
    return {
        "PATH": ":".join(
            dict.fromkeys((*spec.path, *(f"{SERVERS}/{name}/venv/bin" for name in lenders), *_IMAGE_PATH))
        ),
        **({"MATPLOTLIBRC": f"{SERVERS}/{plotting[0]}/src/matplotlibrc"} if plotting else {}),
        "HOME": HOME,
        "LANG": "C.UTF-8",
        "TZ": timezone,
        CALLER: spec.user,
        **({"FERRY_LEGACY_ENCODING": service.legacy_encoding} if "legacy_encoding" in service.model_fields_set else {}),
        **(indexes if _keeps_indexes(spec) else {}),
        **(_NETWORK_ENV if proxied and spec.grants.network else {}),
        **spec.env,
        **own,
    }


def made_from(owner: str, grants: Grants, settings: Settings) -> object:
    """All in the settings that a running process of this owner depends on."""
    folders = {
        name: (each.path, each.access, each.groups) for name, each in settings.folders.items() if each.given_to(owner)
    }
    service = settings.service
    return grants.model_dump(exclude=_ONLY_FOR_THE_GATE), folders, service.legacy_encoding, service.max_workspace_mb


def working_folder(spec: SandboxSpec) -> str:
    return spec.cwd or (WORKSPACE if spec.workspace and spec.grants.workspace != "none" else HOME)


def source_of(text: str, table: Sequence[Mount]) -> str:
    """Turn a path inside the sandbox into the service's own. Any other text comes back as it is."""
    for mount in reversed(table):
        if text == mount.inside or text.startswith(mount.inside + "/"):
            return str(mount.source) + text.removeprefix(mount.inside)
    return text


@cache
def bubblewrap_of(system: Path) -> tuple[str, ...]:
    """The image's own, with the image's libraries: the service may be running outside the image, as in the tests."""
    loader = next(system.glob("usr/lib/*-linux-gnu/ld-linux-*"), None)
    if loader is None:
        raise FerryError(
            t("{system} is not Ferry's image, so no sandbox can start. Install the release again.", system=system)
        )
    return str(loader), "--inhibit-cache", "--library-path", str(loader.parent), str(system / BUBBLEWRAP)


def bubblewrap_options(spec: SandboxSpec, layout: Layout, settings: Settings, timezone: str) -> list[str]:
    """The namespaces for the network and the host's name are not among them: `launch.py` has made those."""
    scratch = str(spec.grants.memory_mb << 19)  # A tmpfs is memory, so each of the two gets half.
    options = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-cgroup-try"]
    options += ["--die-with-parent", "--cap-drop", "ALL"]
    for name in ("usr", "etc"):
        options += ["--ro-bind", str(layout.system / name), f"/{name}"]
    for name in ("bin", "sbin", "lib", "lib64"):
        options += ["--symlink", f"usr/{name}", f"/{name}"]
    for name in ETC_FILES:
        options += ["--ro-bind", str(etc_folder(layout) / name), f"/etc/{name}"]
    options += ["--ro-bind", str(authorities_file(layout)), AUTHORITIES]
    for inside, is_folder in _private_paths(layout, settings):
        options += ["--tmpfs", inside, "--remount-ro", inside] if is_folder else ["--ro-bind", "/dev/null", inside]
    options += ["--ro-bind-try", str(layout.system / "var/cache/fontconfig"), "/var/cache/fontconfig"]
    options += ["--proc", "/proc", "--dev", "/dev", "--size", scratch, "--tmpfs", "/dev/shm", "--remount-ro", "/dev"]
    options += ["--size", scratch, "--tmpfs", "/tmp", "--symlink", "../tmp", "/var/tmp", "--dir", FOLDERS]
    for mount in mounts(spec, layout, settings):
        kind = ("--bind" if mount.writable else "--ro-bind") + ("-try" if mount.optional else "")
        options += [kind, str(mount.source), mount.inside]
    options += ["--remount-ro", "/", "--chdir", working_folder(spec), "--clearenv"]
    for name, value in environment(spec, layout, settings, timezone).items():
        options += ["--setenv", name, value]
    return options


def _private_paths(layout: Layout, settings: Settings) -> Iterator[tuple[str, bool]]:
    """What of the site's lies under the system's /usr or /etc, as /etc/ferry does in a container."""
    named = (settings.service.tls_key, *(folder.path for folder in settings.folders.values()))
    system = layout.system.resolve()
    hidden: list[Path] = []
    for path in sorted({each.resolve() for each in (layout.etc, layout.var, *(Path(n) for n in named if n))}):
        shown = any(system / name in path.parents for name in ("usr", "etc"))
        if shown and path.exists() and not any(parent in path.parents for parent in hidden):
            hidden.append(path)
            yield str(PurePosixPath("/") / path.relative_to(system)), path.is_dir()
