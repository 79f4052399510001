"""The starter's tools that most requests need, known by their names and parameters, and told in few words."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ferry.gateway.chat import ToolSpec
from ferry.tools.tool import Tool


@dataclass(frozen=True)
class Usage:
    description: str
    required: tuple[str, ...]
    optional: dict[str, str] = field(default_factory=dict)  # With what each is for. Any other is not shown.
    unless: str = ""  # A better tool for the same job.


EVERYDAY = {
    "calculate": Usage("Work out any arithmetic exactly.", ("expression",)),
    "working_days": Usage(
        "Count the working days from one date to another.", ("start", "end"), {"holidays": "only if the user names any"}
    ),
    "date_after": Usage(
        "The date and weekday so long after a date.", ("start",), {"days": "", "weeks": "", "months": ""}
    ),
    "days_between": Usage("Count the calendar days from one date to another.", ("start", "end")),
    "get_current_time": Usage("The date and time now, in an IANA time zone.", ("timezone",)),
    "time_in_zone": Usage(
        "Convert a 24-hour time between IANA time zones.", ("when", "source_timezone", "target_timezone")
    ),
    "convert_time": Usage(
        "Convert a time, as HH:MM, between IANA time zones.",
        ("source_timezone", "time", "target_timezone"),
        unless="time_in_zone",
    ),
    "search": Usage("Find a fact in the user's and the company's files.", ("query",), {"file": ""}),
    "read": Usage('Read a file, or list a folder, such as ".".', ("file",), {"start": ""}),
    "read_text_file": Usage("Read a file.", ("path",), unless="read"),
    "list_directory": Usage("List a folder.", ("path",), unless="read"),
    "query": Usage(
        "Look up, count or add up rows of a CSV or Excel file with SQLite. Filter only by what the request names.",
        ("file", "sql"),
        {"date_order": "", "save_as": "only if an .xlsx file is asked for"},
    ),
    "write_file": Usage("Create a text file.", ("path", "content")),
    "edit_file": Usage("Change a text file, or add to it.", ("path", "edits")),
    "move_file": Usage("Rename or move a file.", ("source", "destination")),
    "create_directory": Usage("Create a folder.", ("path",)),
    "create": Usage("Make a .docx or .pptx file from Markdown.", ("text", "save_as")),
    "chart": Usage("Draw a chart of a table file.", ("table",), {"kind": "", "labels": "", "values": ""}),
    "python": Usage("Run Python and print the result, for what no other tool does.", ("code",)),
}


def everyday_tools(tools: Iterable[Tool]) -> dict[str, Tool]:
    """By their own names, in a fixed order."""
    found = {tool.local_name: tool for tool in reversed(list(tools)) if _usage_of(tool)}
    return {name: found[name] for name, usage in EVERYDAY.items() if name in found and usage.unless not in found}


def brief_spec(tool: Tool) -> ToolSpec:
    if not (usage := _usage_of(tool)):
        return ToolSpec(tool.name, tool.description, tool.parameters)
    fields, shown = tool.parameters["properties"], dict.fromkeys(usage.required, "") | usage.optional
    properties = {name: fields[name] | {"description": about} for name, about in shown.items() if name in fields}
    parameters = tool.parameters | {"properties": properties, "required": list(usage.required)}
    return ToolSpec(tool.name, usage.description, parameters)


def _usage_of(tool: Tool) -> Usage | None:
    if tool.skill or not (usage := EVERYDAY.get(tool.local_name)):
        return None
    needed, taken = set(tool.parameters.get("required", ())), set(tool.parameters.get("properties", ()))
    return usage if needed <= set(usage.required) and {*usage.required, *usage.optional} <= taken else None
