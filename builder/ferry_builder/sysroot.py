"""Running a Debian tree's own programs inside it, so that nothing of the builder's system reaches the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ferry.errors import FerryError
from ferry.process import describe_exit, last_lines, run
from ferry_builder.mirrors import without_secrets
from ferry_builder.target import host_architecture

TOP_LINKS = ("bin", "sbin", "lib", "lib64")

_ENVIRONMENT = {"HOME": "/tmp", "USER": "ferry", "TZ": "UTC", "SOURCE_DATE_EPOCH": "315532800", "PYTHONHASHSEED": "0"}
_NEEDS_NAMESPACES = (
    "The build runs the image's programs in a user namespace, which this machine refuses. On Ubuntu 24.04 run "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, or build as root; give a container --privileged."
)


class ProgramError(FerryError):
    """The program ran, and itself reported a failure."""


@dataclass(frozen=True)
class Sysroot:
    tree: Path

    def run(
        self,
        command: Sequence[str],
        *,
        what: str,
        read: Mapping[str, Path] | None = None,
        write: Mapping[str, Path] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str = "/tmp",
        network: bool = False,
        hint: str = "",
    ) -> str:
        """Run `command` with the folders of `read` and `write` at the paths given, and return its output.

        Raises:
            FerryError: it failed. The message starts with `what`, and ends with `hint`.
        """
        libraries = self.tree / f"usr/lib/{host_architecture()}-linux-gnu"
        words: list[str | Path] = [next(libraries.glob("ld-linux*")), "--inhibit-cache", "--library-path", libraries]
        words += [self.tree / "usr/bin/bwrap", "--unshare-all", "--die-with-parent", "--hostname", "ferry"]
        words += ["--ro-bind", self.tree / "usr", "/usr", "--ro-bind", self.tree / "etc", "/etc"]
        words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", cwd]
        for name in TOP_LINKS:
            words += ["--symlink", f"usr/{name}", f"/{name}"]
        if network:
            words.append("--share-net")
            for file in ("/etc/resolv.conf", "/etc/hosts"):
                words += ["--ro-bind-try", file, file]
        for flag, binds in (("--ro-bind", read), ("--bind", write)):
            for inside, outside in (binds or {}).items():
                words += [flag, outside, inside]
        done = run([*words, *command], env={**(env or {}), **_ENVIRONMENT}, timeout=6 * 3600, check=False)
        if done.returncode:
            refused = done.stderr.startswith("bwrap: ") and "execvp" not in done.stderr
            output = without_secrets(last_lines(f"{done.stdout}\n{done.stderr}", 25))
            ending = _NEEDS_NAMESPACES if refused else hint
            kind = ProgramError if 0 < done.returncode < 128 and not refused else FerryError
            raise kind(f"{what}: {command[0]} {describe_exit(done.returncode)}:\n{output}\n{ending}".strip())
        return done.stdout

    def compile_python(self, tree: Path, folder: str, *, editable: bool = False) -> None:
        """Write the bytecode of `folder` in `tree`, since the image is read-only when it runs.

        People copy `editable` sources and change them, so their bytecode checks that it is still theirs.
        """
        script = (
            "import compileall, py_compile, sys\n"
            "compileall.compile_dir(sys.argv[1], quiet=2, force=True, stripdir='/tree', prependdir='/',"
            " invalidation_mode=py_compile.PycInvalidationMode[sys.argv[2]])"
        )
        if any((tree / folder).rglob("*.py")):
            mode = "CHECKED_HASH" if editable else "UNCHECKED_HASH"
            command = ["python3", "-B", "-W", "ignore", "-c", script, f"/tree/{folder}", mode]
            self.run(command, what=f"Compiling /{folder}", write={"/tree": tree})
