"""The calls that open what a request names, before the model is asked."""

from collections.abc import Mapping, Sequence
from typing import Any

from ferry.agent import wording
from ferry.matching import Candidate, Matcher
from ferry.store.events import Call, new_call_id
from ferry.store.workspaces.workspace import WorkspaceFile
from ferry.tools.tool import Tool

MOST_OPENED = 3
_READ_WHOLE = 2000  # Bytes. Of a longer file, a question needs only some passages.
_LONGEST_QUERY = 500
_NEEDS = (
    Candidate("whole", ("Summarise this document.", "Translate the file.", "What is it about?", "总结一下这份文件")),
    Candidate("fact", ("How much does it cost?", "Who is responsible?", "When is it due?", "规定是多少天？")),
)


async def opening_calls(
    request: str, files: Sequence[WorkspaceFile], tools: Mapping[str, Tool], matcher: Matcher, *, whole: bool
) -> list[Call]:
    """`tools` are the everyday ones that run without asking. `whole`: a skill will work on all of each file."""
    calls = []
    for file in files[:MOST_OPENED]:
        kind = wording.kind_of(file.path)
        ways: dict[str, dict[str, Any]] = {}
        if kind in ("spreadsheet", "CSV table"):
            ways["query"] = {"file": file.path}
        if file.size > _READ_WHOLE and not whole and (await matcher.rank(request, _NEEDS))[0].key == "fact":
            ways["search"] = {"query": request[:_LONGEST_QUERY], "file": file.path}
        if kind != "archive":
            ways["read"] = {"file": file.path}
        if kind in ("text file", "CSV table", "diff"):
            ways["read_text_file"] = {"path": file.path}
        if way := next(filter(tools.__contains__, ways), None):
            calls.append(Call(id=new_call_id(), tool=tools[way].name, arguments=ways[way]))
    return calls
