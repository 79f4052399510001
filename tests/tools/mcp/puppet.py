"""An MCP server on the standard library alone, whose one tool runs the Python that it is given.

Its argument is more Python, run at start, which may change any name here.
"""

import json
import os
import sys

tools = {"run": "Run Python."}
capabilities = {"tools": {"listChanged": True}}
page_size = 100


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": str(value)}]}


def list_tools(params):
    start = int(params.get("cursor", 0))
    page = list(tools.items())[start : start + page_size]
    listed = [{"name": name, "description": words, "inputSchema": {"type": "object"}} for name, words in page]
    return {"tools": listed} | ({"nextCursor": str(start + page_size)} if start + page_size < len(tools) else {})


def call_tool(params):
    scope = globals()
    scope["result"] = params["name"]
    exec(params.get("arguments", {}).get("code", ""), scope)
    return scope["result"] if isinstance(scope["result"], dict) else text(scope["result"])


def initialize(params):
    return {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": {"name": "p", "version": "1"}}


def unknown(request):
    send(id=request["id"], error={"code": -32601, "message": "Method not found"})


methods = {"initialize": initialize, "tools/list": list_tools, "tools/call": call_tool}
identity = os.urandom(8).hex()
exec(sys.argv[1])

while line := sys.stdin.readline():
    request = json.loads(line)
    if "id" in request and request["method"] in methods:
        send(id=request["id"], result=methods[request["method"]](request.get("params", {})))
    elif "id" in request:
        unknown(request)
