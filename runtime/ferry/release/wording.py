"""Sizes and results as a person reads them."""

from collections.abc import Iterable

from ferry.i18n import Reader, t
from ferry.settings.checks import CheckResult


def size(count: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.1f} GB"


def check_lines(results: Iterable[CheckResult]) -> str:
    """In the language of the locale."""
    reader, lines = Reader.at_terminal(), []
    # Padded in the catalogue, since a Chinese character fills two columns.
    statuses = {"ok": t("ok      "), "failed": t("FAILED  "), "skipped": t("skipped ")}
    for result in results:
        status, title, detail = reader.worded((statuses[result.status], result.title, result.detail))
        detail = "".join(each if each.isprintable() or each == "\n" else " " for each in detail.strip())
        lines.append(f"{status} {title}" + (f": {detail}" if detail else "").replace("\n", "\n" + " " * 11))
    return "\n".join(lines)


def failures(results: Iterable[CheckResult]) -> list[CheckResult]:
    return [result for result in results if result.status == "failed"]
