"""Just enough HTTP/1.1 for a load test, whose clients and model share the processors with what they measure."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any


async def read_head(reader: asyncio.StreamReader) -> tuple[str, dict[str, str]]:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    return first, {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}


def chunk(data: str) -> bytes:
    encoded = data.encode()
    return b"%x\r\n%s\r\n" % (len(encoded), encoded)


class Connection:
    """Kept alive, for one request at a time."""

    def __init__(self, port: int, key: str) -> None:
        self._port, self._key = port, key
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def pieces(self, method: str, path: str, body: Any = None) -> AsyncIterator[bytes]:
        if self._streams is None or self._streams[0].at_eof():
            self._streams = await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._streams
        content = b"" if body is None else json.dumps(body).encode()
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self._key}\r\n"
        writer.write(
            f"{head}Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n".encode() + content
        )
        status, headers = await read_head(reader)
        if "transfer-encoding" in headers:
            while size := int(await reader.readline(), 16):
                yield (await reader.readexactly(size + 2))[:-2]
            await reader.readline()
            return
        whole = await reader.readexactly(int(headers.get("content-length", 0)))
        if int(status.split()[1]) >= 400:
            raise RuntimeError(f"{path}: {status} {whole.decode()}")
        yield whole

    async def json(self, method: str, path: str, body: Any = None) -> Any:
        return json.loads(b"".join([piece async for piece in self.pieces(method, path, body)]))

    async def events(self, method: str, path: str, body: Any = None) -> AsyncIterator[Any]:
        rest = b""
        async for piece in self.pieces(method, path, body):
            *lines, rest = (rest + piece).split(b"\n")
            for line in lines:
                if line.startswith(b"data: {"):
                    yield json.loads(line[6:])
