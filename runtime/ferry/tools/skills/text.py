"""Reading the text files of a skill."""

from pathlib import Path

from ferry.tools.skills.skill import SkillError

MAX_TEXT_BYTES = 1024 * 1024


def read_text(file: Path) -> str:
    """Read a file with any line ending, with or without a byte order mark.

    Raises:
        SkillError: It is unreadable, too large, or not UTF-8.
    """
    try:
        size = file.stat().st_size
        if size > MAX_TEXT_BYTES:
            raise SkillError(file, None, f"has {size:,} bytes, and the limit is {MAX_TEXT_BYTES:,}. Split it up.")
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise SkillError(file, line, "is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SkillError(file, None, f"cannot be read: {error.strerror}.") from None
