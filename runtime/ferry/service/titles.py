"""A conversation's title, from its first message."""

import re
import unicodedata

WIDTH = 40  # In columns. A Chinese character fills two.
_SHORTEST_SENTENCE = 12
_SKILL = re.compile(r"^[/／][\w.-]+\s+(?=\S)", re.ASCII)
_PLEASANTRIES = re.compile(
    r"^(?:(?:hi|hello|hey|please|(?:can|could|would|will) you)\b[\s,!.]*"
    r"|(?:你好|您好|请问|请你?(?=帮)|麻烦你?|帮我|帮忙)[\s，,！!]*)+",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r".+?(?:[。！？；\n]|[.!?;](?=\s)|$)", re.DOTALL)


def title_for(message: str) -> str:
    """A short message is its own title. A longer one gives its first sentence, without the politeness before it."""
    text = _SKILL.sub("", message[:2000].strip())
    if _width(whole := one_line(text)) <= WIDTH:
        return whole
    text, start = _PLEASANTRIES.sub("", text) or text, ""
    for sentence in _SENTENCE.findall(text):
        if _width(start := start + sentence) >= _SHORTEST_SENTENCE:
            break
    title = _cut(one_line(start).rstrip("。.；;：:，,") or whole)
    return title if message.lstrip().startswith(title[0]) else title[0].upper() + title[1:]


def one_line(text: str) -> str:
    return " ".join(text.split())


def _cut(text: str) -> str:
    if _width(text) <= WIDTH:
        return text
    kept = text[:WIDTH]
    while _width(kept) >= WIDTH:
        kept = kept[:-1]
    # Not within a word, unless little else would be left.
    if re.match(r"[A-Za-z0-9]{2}", text[len(kept) - 1 :]) and (space := kept.rfind(" ")) > len(kept) // 2:
        kept = kept[:space]
    return kept.rstrip(" ，,、") + "…"


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)
