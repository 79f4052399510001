"""Finding the figures that a model has made up, or worked out in its head."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal

_FIGURE = re.compile(r"\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,20})?|\d{1,30}(?:\.\d{1,20})?", re.ASCII)
_UNGROUPED = re.compile(r"\d{1,30}(?:\.\d{1,20})?", re.ASCII)
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,6}", re.ASCII)
_AFTERNOON = re.compile(r"(?i)(?<![\d:])(\d\d?)(?:[:.]\d\d)? ?(?:pm|点)")
_CODE = re.compile(r"(?s)```.*?(?:```|$)")
_UNCHECKED = 12  # Up to here a whole number is as likely a month, an hour or the number of a point in a list.
# A figure may be given as a percentage, or in thousands, ten thousands or millions.
_SCALES = (1, 100, 0.01, 1000, 0.001, 10_000, 0.0001, 0.000001)
_MOST_CHECKED = 50
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
_DAY = r"(?<![\d:])(?P<day>\d\d?)(?![\d:])(?:st|nd|rd|th)?"
_DATES = (
    re.compile(rf"(?i){_DAY} (?:of )?{_MONTH}"),
    re.compile(rf"(?i)\b{_MONTH} {_DAY}"),
    re.compile(r"\d{4}-(?P<month>\d\d)-(?P<day>\d\d)"),
    re.compile(r"(?P<month>\d\d?) ?月 ?(?P<day>\d\d?)"),
)
_TWO_NUMBERS = re.compile(r"(?<!\d)(?=(\d\d?)[/.-](\d\d?)(?!\d))")


def figures_in(text: str) -> list[str]:
    return _FIGURE.findall(unicodedata.normalize("NFKC", text))


def unsupported(text: str, sources: Iterable[str]) -> list[str]:
    """The figures and mail addresses of the text that no source holds, however they are grouped or rounded."""
    said = unicodedata.normalize("NFKC", "\n".join(sources))
    # In a CSV file a comma parts two figures.
    known = {float(each.replace(",", "")) for pattern in (_FIGURE, _UNGROUPED) for each in pattern.findall(said)}
    known |= {int(hour) + 12 for hour in _AFTERNOON.findall(said)}
    figures = list(dict.fromkeys(figures_in(_CODE.sub("", text))))[:_MOST_CHECKED]
    made_up = [each for each in dict.fromkeys(_ADDRESS.findall(text)) if each.casefold() not in said.casefold()]
    return [*made_up, *(figure for figure in figures if not _is_known(Decimal(figure.replace(",", "")), known))]


def unsupported_dates(text: str, sources: Iterable[str]) -> list[str]:
    """The dates of the text whose day and month no source has together."""
    said = "\n".join(sources)
    known = {date for date, _ in _dates(said)}
    known |= {(int(a), int(b)) for pair in _TWO_NUMBERS.findall(said) for a, b in (pair, pair[::-1])}
    return list(dict.fromkeys(spelling for date, spelling in _dates(text) if date not in known))


def holds_a_date(text: str) -> bool:
    return any(_dates(text))


def _dates(text: str) -> Iterator[tuple[tuple[int, int], str]]:
    for found in (each for pattern in _DATES for each in pattern.finditer(text)):
        month = found["month"].lower()
        yield (_MONTHS.index(month) + 1 if month in _MONTHS else int(month), int(found["day"])), found[0]


def _is_known(figure: Decimal, known: set[float]) -> bool:
    value, places = float(figure), -int(figure.as_tuple().exponent)
    if value in known or (value <= _UNCHECKED and not places):
        return True
    half = 0.5001 * 10**-places
    return any(abs(each - value) <= half for each in known) or any(
        abs(each * scale - value) <= (half if places or each < 1 else 0) for each in known for scale in _SCALES[1:]
    )
