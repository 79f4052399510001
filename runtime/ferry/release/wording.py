"""Sizes and results as a person reads them."""

from collections.abc import Iterable

from ferry.settings.checks import CheckResult


def size(count: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.1f} GB"


def check_lines(results: Iterable[CheckResult]) -> str:
    lines = []
    for result in results:
        status = "FAILED" if result.status == "failed" else result.status
        detail = "".join(each if each.isprintable() or each == "\n" else " " for each in result.detail.strip())
        lines.append(f"{status:<8} {result.name}" + (f": {detail}" if detail else "").replace("\n", "\n" + " " * 11))
    return "\n".join(lines)


def failures(results: Iterable[CheckResult]) -> list[CheckResult]:
    return [result for result in results if result.status == "failed"]
