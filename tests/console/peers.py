"""A model's server and an MCP server, each as a process that a test can kill: `python -m … model|tickets PORT`."""

import sys
import threading

import uvicorn
from mcp.server.mcpserver import MCPServer

from tests.scripted_model import Hold, Reply, ScriptedModel


def model(port):
    begun = set()

    def respond(request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            return "查完了。"
        if "工单" in last["content"]:
            return Reply.call("mcp_tickets__count")
        if "慢慢" in last["content"] and last["content"] not in begun:
            begun.add(last["content"])
            return Reply([{"content": "已经写出的前半段"}, Hold()])
        return "好的。"

    with ScriptedModel(port=port).always(respond):
        threading.Event().wait()


def tickets(port):
    server = MCPServer("tickets")
    server.tool(name="count", description="数一数未处理的工单。")(lambda: "三张")
    uvicorn.run(server.streamable_http_app(), host="127.0.0.1", port=port, log_level="error")


if __name__ == "__main__":
    {"model": model, "tickets": tickets}[sys.argv[1]](int(sys.argv[2]))
