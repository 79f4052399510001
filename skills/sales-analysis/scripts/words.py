"""The report goes to the user as it is, so it is in their language, which Ferry names in FERRY_LANGUAGE."""

import os
import re

# The table reader's notes, which it writes for a model.
_NOTES = {
    r'^"(.*)" was read as (.*)\.$': r"“\1”按 \2 理解。",
    r"^Hidden or filtered rows are included: (.*)\.$": r"已计入隐藏或被筛掉的行：\1。",
    r"^Hidden columns are included: (.*)\.$": r"已计入隐藏的列：\1。",
    r"^Cells that are struck out are included: (.*)\.$": r"已计入带删除线的单元格：\1。",
    r"^Formulas have no saved value until .*?: (.*)\.$": r"这些公式要在 Excel 或 WPS 中保存后才有值：\1。",
    r"^Cells hold errors: (.*)\.$": r"这些单元格是错误值：\1。",
    r"^Row (\d+) seems to head another table.*": r"第 \1 行像是另一张表的表头，那张表的行也已计入。",
    r"^Only values were read.*": "只读取了数值：错误值显示为空，隐藏的行不作标注。另存为 xlsx 可读到这些信息。",
}


def either(english: str, chinese: str) -> str:
    return chinese if os.environ.get("FERRY_LANGUAGE") == "zh" else english


def note_for_user(note: str) -> str:
    chinese = next(
        (found.expand(words) for pattern, words in _NOTES.items() if (found := re.match(pattern, note))), note
    )
    return either(note, chinese)
