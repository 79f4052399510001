"""One row of the benchmarks' table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    measure: str
    value: str
    target: str
    met: bool
    detail: str = ""


def ratio(
    measure: str, ours: float, theirs: float, unit: str, *, most: float | None = None, least: float | None = None
) -> Figure:
    value = ours / theirs
    target, met = (f"at most {most}×", value <= most) if most else (f"at least {least}×", value >= (least or 0))
    return Figure(measure, f"{value:.2f}×", target, met, f"{ours:.3g} against {theirs:.3g} {unit}")


def at_most(measure: str, value: float, limit: float, unit: str, detail: str = "") -> Figure:
    return Figure(measure, f"{value:.3g} {unit}", f"at most {limit:g} {unit}", value <= limit, detail)
