"""Unpacking a ZIP of skills, as any system's archiver makes it."""

import lzma
import shutil
import stat
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from ferry.i18n import t
from ferry.tools.skills.skill import SkillError

SUFFIXES = (".zip", ".skill")
MAX_BYTES = 100 * 1024 * 1024
MAX_FILES = 5000

_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, NotImplementedError)


def unpack(archive: Path, folder: Path) -> None:
    """Unpack into a new folder, which is removed again on failure.

    Raises:
        SkillError: The archive is damaged, past a limit, or names a place outside the folder.
    """
    try:
        with _open(archive) as source:
            members = _members(source, archive)
            folder.mkdir(parents=True)
            for member, path in members:
                target = folder / path
                target.parent.mkdir(parents=True, exist_ok=True)
                # zipfile stops at the size that the member declares, so the sum checked above holds.
                with source.open(member) as data, target.open("wb") as output:
                    shutil.copyfileobj(data, output)
                target.chmod(0o755 if member.external_attr >> 16 & stat.S_IXUSR else 0o644)
    except (*_DAMAGE, OSError) as error:
        shutil.rmtree(folder, ignore_errors=True)
        advice = "" if isinstance(error, OSError) else t(" Copy it again, or zip the skill's folder anew.")
        raise SkillError(archive, None, t("cannot be unpacked: {error}.{advice}", error=error, advice=advice)) from None


def _open(archive: Path) -> zipfile.ZipFile:
    # Neither macOS (UTF-8) nor Chinese Windows (GBK) marks the encoding of the names that it writes.
    try:
        return zipfile.ZipFile(archive, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(archive, metadata_encoding="gb18030")


def _members(source: zipfile.ZipFile, archive: Path) -> list[tuple[zipfile.ZipInfo, PurePosixPath]]:
    def refuse(message: str) -> SkillError:
        return SkillError(archive, None, message)

    everything = source.infolist()
    if len(everything) > MAX_FILES:
        raise refuse(
            t(
                "holds {count:,} files, and the limit is {max_files:,}. Leave some out.",
                count=len(everything),
                max_files=MAX_FILES,
            )
        )
    if (size := sum(member.file_size for member in everything)) > MAX_BYTES:
        raise refuse(
            t(
                "expands to {size:,} bytes, and the limit is {max_bytes} MiB. Leave the large files out.",
                size=size,
                max_bytes=MAX_BYTES >> 20,
            )
        )
    members = []
    for member in everything:
        name = member.filename.replace("\\", "/")  # as PowerShell writes them
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            raise refuse(t("{name!r} would be written outside the skill's folder. Zip the folder itself.", name=name))
        if stat.S_ISLNK(member.external_attr >> 16):
            raise refuse(t("{name!r} is a symbolic link. Zip the file that it points to instead.", name=name))
        if member.flag_bits & 1:
            raise refuse(t("is encrypted. Zip it without a password."))
        if not name.endswith("/") and "__MACOSX" not in path.parts and not path.name.startswith("._"):
            members.append((member, path))
    return members
