"""Word's automatic numbers. People cite a clause as "3.2" or "第五条", which the paragraph's text does not hold."""

import re
from typing import Any

from docx.document import Document
from docx.opc.constants import RELATIONSHIP_TYPE

_ROMAN = {100: "c", 90: "xc", 50: "l", 40: "xl", 10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


def value_at(element: Any, *path: str) -> str | None:
    """The `w:val` of a descendant, if it is there."""
    found = element.find("/".join(W + step for step in path))
    return None if found is None else str(found.get(W + "val", ""))


class Numbering:
    def __init__(self, document: Document) -> None:
        self._lists: dict[str, tuple[str, Any]] = {}
        self._restarts: dict[tuple[str, int], int] = {}
        self._counts: dict[str, dict[int, int]] = {}
        if not any(link.reltype == RELATIONSHIP_TYPE.NUMBERING for link in document.part.rels.values()):
            return
        root = document.part.numbering_part.element
        shapes = {shape.get(W + "abstractNumId"): shape for shape in root.findall(W + "abstractNum")}
        for each in root.findall(W + "num"):
            if (shape := value_at(each, "abstractNumId")) and shape in shapes:
                self._lists[each.get(W + "numId")] = (shape, shapes[shape])
            for override in each.findall(W + "lvlOverride"):
                if start := value_at(override, "startOverride"):
                    self._restarts[each.get(W + "numId"), int(override.get(W + "ilvl"))] = int(start)

    def next(self, list_id: str, depth: int) -> str:
        """The label of the list's next paragraph."""
        if list_id not in self._lists:
            return ""
        shape, definition = self._lists[list_id]
        levels = {int(level.get(W + "ilvl")): level for level in definition.findall(W + "lvl")}
        if depth not in levels:
            return ""
        if value_at(levels[depth], "numFmt") == "bullet":
            return "-"
        starts = {index: int(value_at(level, "start") or 1) for index, level in levels.items()}
        counts = {index: count for index, count in self._counts.get(shape, {}).items() if index <= depth}
        counts[depth] = self._restarts.pop((list_id, depth), counts.get(depth, starts[depth] - 1) + 1)
        self._counts[shape] = counts

        def spell(found: re.Match[str]) -> str:
            index = int(found[1]) - 1
            if index not in levels:
                return ""
            legal = value_at(levels[depth], "isLgl") is not None
            return _spell(counts.get(index, starts[index]), "" if legal else value_at(levels[index], "numFmt") or "")

        return re.sub(r"%(\d)", spell, value_at(levels[depth], "lvlText") or "")


def _spell(number: int, form: str) -> str:
    if form == "none":
        return ""
    if not 0 < number < 1000:
        return str(number)
    if form.startswith(("chinese", "japanese", "taiwanese")):
        digits = zip(f"{number:03}", ("百", "十", ""), strict=True)
        text = "".join("零一二三四五六七八九"[int(digit)] + (unit if digit != "0" else "") for digit, unit in digits)
        return re.sub("^一十", "十", text.strip("零"))
    if form.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif form.endswith("Roman"):
        text = ""
        for worth, letters in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    else:
        text = str(number)
    return text.upper() if form.startswith("upper") else text
