"""Reading the text files of a skill."""

from pathlib import Path

from ferry.i18n import t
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
            raise SkillError(
                file,
                None,
                t(
                    "has {size:,} bytes, and the limit is {max_text_bytes:,}. Split it up.",
                    size=size,
                    max_text_bytes=MAX_TEXT_BYTES,
                ),
            )
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise SkillError(file, line, t("is not UTF-8 text. Save it as UTF-8.")) from None
    except OSError as error:
        raise SkillError(file, None, t("cannot be read: {strerror}.", strerror=error.strerror)) from None
