"""A model that says what a test tells it to: an OpenAI-compatible HTTP server on loopback.

    with ScriptedModel() as model:            # [[upstreams]] url = model.url, model = model.name
        model.call("calculate", expression="6*7").say("It is 42.")
        ...
        assert model.requests[1]["messages"][-1]["role"] == "tool"

Replies are used in order, one for each request. When they run out, `always` answers; without it the request is refused.
The gateway's probes are answered by themselves and kept in `probes`, apart from `requests`.
"""

import itertools
import json
import re
import select
import ssl
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]
_call_numbers = itertools.count(1)


@dataclass
class Hold:
    """Stops a reply part of the way. `reached` is set once it stands still, `hung_up` if the client then leaves."""

    reached: threading.Event = field(default_factory=threading.Event)
    hung_up: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def release(self) -> None:
        self.released.set()


@dataclass
class Reply:
    """One answer, as the deltas of its stream."""

    deltas: list[Json | Hold]
    finish: str | None = "stop"  # None drops the connection instead

    @classmethod
    def say(cls, text: str) -> "Reply":
        return cls([{"content": word} for word in re.findall(r"\s*\S+|\s+", text)])

    @classmethod
    def call(cls, name: str, /, **arguments: Any) -> "Reply":
        return cls.calls((name, arguments))

    @classmethod
    def calls(cls, *calls: tuple[str, Json]) -> "Reply":
        deltas: list[Json | Hold] = []
        for index, (name, arguments) in enumerate(calls):
            text = json.dumps(arguments, ensure_ascii=False)
            opening = {"id": f"call_{next(_call_numbers)}", "type": "function"}
            deltas += [
                {"tool_calls": [{"index": index, **opening, "function": {"name": name, "arguments": text[:1]}}]},
                {"tool_calls": [{"index": index, "function": {"arguments": text[1:]}}]},
            ]
        return cls(deltas, "tool_calls")


@dataclass
class Raw:
    """An HTTP response given whole: an error, a login page, another protocol's stream."""

    status: int
    body: str
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})

    @classmethod
    def error(cls, status: int, message: str, headers: dict[str, str] | None = None) -> "Raw":
        body = json.dumps({"error": {"message": message}})
        return cls(status, body, {"Content-Type": "application/json", **(headers or {})})


Responder = Callable[[Json], Reply | Raw | str]


class ScriptedModel:
    name = "scripted"

    def __init__(self, *, api_key: str | None = None, tls: ssl.SSLContext | None = None, port: int = 0) -> None:
        self.requests: list[Json] = []
        self.headers: list[dict[str, str]] = []  # of each request, in lower case, with the path as ":path"
        self.probes: list[Json] = []
        self.answer_probe: Responder = _pass_probe
        self.count: Callable[[Json], int] = lambda request: len(json.dumps(request["messages"])) // 4
        self.api_key = api_key
        self._script: deque[Responder] = deque()
        self._always: Responder = lambda request: Raw.error(400, "the script has no reply left")
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = _Server(self, port)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port: int = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def say(self, text: str) -> Self:
        return self.reply(Reply.say(text))

    def call(self, name: str, /, **arguments: Any) -> Self:
        return self.reply(Reply.call(name, **arguments))

    def calls(self, *calls: tuple[str, Json]) -> Self:
        """Several calls in one reply, each as (name, arguments)."""
        return self.reply(Reply.calls(*calls))

    def fail(self, status: int, message: str = "scripted failure", headers: dict[str, str] | None = None) -> Self:
        return self.reply(Raw.error(status, message, headers))

    def hold(self, before: str = "", after: str = "") -> Hold:
        """Streams `before`, waits for the hold's `release()`, then streams `after`."""
        hold = Hold()
        self.reply(Reply([*Reply.say(before).deltas, hold, *Reply.say(after).deltas]))
        return hold

    def reply(self, reply: Reply | Raw) -> Self:
        return self.answer(lambda request: reply)

    def answer(self, responder: Responder) -> Self:
        """The next reply is what this function makes of the request's body."""
        self._script.append(responder)
        return self

    def always(self, responder: Responder) -> Self:
        """Answers every request for which no reply is queued."""
        self._always = responder
        return self

    def forget(self) -> None:
        """Drops the replies that are still queued."""
        self._script.clear()

    def _respond(self, request: Json, headers: dict[str, str]) -> Reply | Raw:
        with self._lock:
            if "x-ferry-probe" in headers:
                self.probes.append(request)
                responder = self.answer_probe
            else:
                self.requests.append(request)
                self.headers.append(headers)
                responder = self._script.popleft() if self._script else self._always
        reply = responder(request)
        return Reply.say(reply) if isinstance(reply, str) else reply


def _pass_probe(request: Json) -> Reply:
    tools = request.get("tools")
    return Reply.call(tools[0]["function"]["name"], city="Paris") if tools else Reply.say("OK")


def _joined(deltas: list[Json]) -> Json:
    message: Json = {"role": "assistant", "content": None}
    for delta in deltas:
        for key, value in delta.items():
            if key != "tool_calls":
                message[key] = (message.get(key) or "") + value
        for call in delta.get("tool_calls", []):
            calls = message.setdefault("tool_calls", [])
            if "name" in call["function"]:
                calls.append({**call, "function": dict(call["function"])})
            else:
                calls[-1]["function"]["arguments"] += call["function"]["arguments"]
    return message


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, model: ScriptedModel, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def log_message(self, format: str, *arguments: Any) -> None:
        """Keeps the tests' output clean."""

    def handle(self) -> None:
        try:
            super().handle()
        except (ConnectionError, ssl.SSLError):
            self.close_connection = True

    def do_GET(self) -> None:
        models = {"object": "list", "data": [{"id": self.server.model.name, "object": "model"}]}
        found = Raw(200, json.dumps(models)) if self.path == "/v1/models" else Raw.error(404, "Not Found")
        self._send(self._refusal() or found)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {":path": self.path} | {name.lower(): value for name, value in self.headers.items()}
        if self.path not in ("/v1/chat/completions", "/v1/messages"):
            return self._send(Raw.error(404, "Not Found"))
        reply = self._refusal() or self.server.model._respond(request, headers)
        if isinstance(reply, Raw):
            return self._send(reply)
        prompt, made = self.server.model.count(request), len(reply.deltas)
        usage = {"prompt_tokens": prompt, "completion_tokens": made, "total_tokens": prompt + made}
        head = {"id": "chatcmpl-scripted", "created": 0, "model": request["model"]}
        if request.get("stream"):
            return self._stream(reply, head | {"object": "chat.completion.chunk"}, usage)
        choice = {"index": 0, "message": _joined(list(self._deltas(reply))), "finish_reason": reply.finish}
        whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
        return self._send(Raw(200, json.dumps(whole)))

    def _refusal(self) -> Raw | None:
        key = self.server.model.api_key
        if key is None or self.headers["Authorization"] == f"Bearer {key}" or self.headers["x-api-key"] == key:
            return None
        return Raw.error(401, "Incorrect API key provided")

    def _deltas(self, reply: Reply) -> Iterator[Json]:
        for delta in reply.deltas:
            if isinstance(delta, Hold):
                self._wait(delta)
            else:
                yield delta
        if reply.finish is None:
            raise ConnectionAbortedError

    def _wait(self, hold: Hold) -> None:
        hold.reached.set()
        while not hold.released.wait(0.02):
            # The client sends nothing more on this connection, so it is readable only once it has closed.
            if select.select([self.connection], [], [], 0)[0] or self.server.model._closing.is_set():
                hold.hung_up.set()
                raise ConnectionAbortedError

    def _stream(self, reply: Reply, head: Json, usage: Json) -> None:
        def write(data: str) -> None:
            event = f"data: {data}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for delta in itertools.chain([{"role": "assistant"}], self._deltas(reply)):
            write(json.dumps(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}))
        write(json.dumps(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish}]}))
        write(json.dumps(head | {"choices": [], "usage": usage}))
        write("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def _send(self, raw: Raw) -> None:
        body = raw.body.encode()
        self.send_response(raw.status)
        for name, value in {**raw.headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
