"""The outside end of a sandbox's network: its name server, its HTTP proxy and its plain TCP connections."""

import asyncio
import logging
import socket
import struct
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

import dns.exception
import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset
import h11

from ferry.errors import FerryError, ForbiddenError
from ferry.i18n import for_admins, sentences, t
from ferry.sandbox.rules import PROXY, Rules, canonical, endpoint

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 128
MAX_LOGGED = 200
CONNECT_SECONDS = 20
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Network:
    """Answers on the sockets that `launch.py` opened inside one sandbox."""

    def __init__(self, owner: str, user: str, entries: Sequence[str], own_port: int) -> None:
        self.rules = Rules(entries)
        self.refusals: deque[str] = deque(maxlen=20)
        self._owner, self._user, self._entries, self._own_port = owner, user, entries, own_port
        self._logged: set[str] = set()
        self._watched: list[socket.socket] = []
        self._servers: list[asyncio.Server] = []
        self._connections: set[asyncio.Task[None]] = set()

    async def serve(self, sockets: Sequence[socket.socket]) -> None:
        names, resets, *listeners = sockets
        self._watched = [names, resets]
        for watched, handle in ((names, self._answer_lookup), (resets, self._note_reset)):
            watched.setblocking(False)
            asyncio.get_running_loop().add_reader(watched, handle, watched)
        for listener in listeners:
            self._servers.append(await asyncio.start_server(self._accept, sock=listener))

    def close(self) -> None:
        if self._watched:
            self._note_reset(self._watched[1])
        for watched in self._watched:
            asyncio.get_running_loop().remove_reader(watched)
            watched.close()
        for server in self._servers:
            server.close()
        for connection in self._connections:
            connection.cancel()

    def _refuse(self, message: str) -> ForbiddenError:
        if message not in self.refusals:
            self.refusals.append(message)
        if message not in self._logged and len(self._logged) < MAX_LOGGED:
            self._logged.add(message)
            log.warning("%s (user %s)", message, self._user)
        return ForbiddenError(message)

    def _not_granted(self, host: str, port: int | None) -> ForbiddenError:
        wanted = endpoint(host, port)
        if (canonical(host), port) == ("127.0.0.1", self._own_port):
            return self._is_ferry(wanted)
        entries = ", ".join(f'"{entry}"' for entry in (*self._entries, wanted))
        fix = for_admins(
            "To allow it, put this under [{owner}] in site.toml and run `ferry reload`: network = [{entries}]",
            owner=self._owner,
            entries=entries,
        )
        return self._refuse(sentences(t("{owner} may not reach {wanted}.", owner=self._owner, wanted=wanted), fix))

    def _is_ferry(self, wanted: str) -> ForbiddenError:
        return self._refuse(
            t("{owner} may not reach {wanted}: it is Ferry's own port", owner=self._owner, wanted=wanted)
        )

    def _answer_lookup(self, names: socket.socket) -> None:
        # Nothing is looked up for real, so a name cannot carry data out.
        with suppress(OSError, dns.exception.DNSException, ValueError):
            packet, sender = names.recvfrom(4096)
            query = dns.message.from_wire(packet)
            (question,) = query.question
            reply = dns.message.make_response(query, recursion_available=True)
            name = canonical(question.name.to_text())
            if not self.rules.allows(name, None):
                reply.set_rcode(dns.rcode.NXDOMAIN)
                if question.rdtype == dns.rdatatype.A:
                    self._not_granted(name, None)
            elif question.rdtype == dns.rdatatype.A and (address := self.rules.stand_in(name)):
                reply.answer.append(dns.rrset.from_text(question.name, 3600, "IN", "A", address))
            names.sendto(reply.to_wire(), sender)

    def _note_reset(self, resets: socket.socket) -> None:
        with suppress(OSError, struct.error):
            packet = resets.recv(64)
            host = self.rules.host_at(socket.inet_ntoa(packet[12:16]))
            self._not_granted(host, struct.unpack_from("!H", packet, 20)[0])

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= MAX_CONNECTIONS:
            self._refuse(
                t(
                    "{owner} has {max_connections} connections open, which is the limit",
                    owner=self._owner,
                    max_connections=MAX_CONNECTIONS,
                )
            )
            writer.transport.abort()
            return
        task = asyncio.create_task(self._carry(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            address, port = writer.get_extra_info("sockname")
            if (address, port) == PROXY:
                await self._proxy(reader, writer)
            else:
                await _relay((reader, writer), await self._connect(self.rules.host_at(address), port))
        except (FerryError, OSError, EOFError, asyncio.LimitOverrunError):
            # A reset, so that the client does not take the refusal for an empty reply.
            with suppress(OSError):
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        finally:
            writer.close()

    async def _proxy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            host, port, head = _parse_request(await reader.readuntil(b"\r\n\r\n"))
            outside = await self._connect(host, port)
        except (h11.ProtocolError, ValueError):
            writer.write(_response("400 Bad Request", "This is not a request for an HTTP proxy."))
        except ForbiddenError as error:
            writer.write(_response("403 Forbidden", str(error)))
        except FerryError as error:
            writer.write(_response("502 Bad Gateway", str(error)))
        else:
            if head:
                outside[1].write(head)
            else:
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            await _relay((reader, writer), outside)

    async def _connect(self, host: str, port: int) -> Streams:
        if not self.rules.allows(host, port):
            raise self._not_granted(host, port)
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                outside = await asyncio.open_connection(host, port)
        except (OSError, UnicodeError) as error:
            cause = str(error) or t("no answer in {connect_seconds} s", connect_seconds=CONNECT_SECONDS)
            self._refuse(
                message := t(
                    "{owner} could not reach {endpoint}: {cause}",
                    owner=self._owner,
                    endpoint=endpoint(host, port),
                    cause=cause,
                )
            )
            raise FerryError(message) from error
        # Judged by where the connection really ended, before a byte is sent: a name can resolve to anything.
        if port == self._own_port and _is_local(outside[1]):
            outside[1].close()
            raise self._is_ferry(endpoint(host, port))
        return outside


def _is_local(connection: asyncio.StreamWriter) -> bool:
    address, _, *rest = connection.get_extra_info("peername")
    with socket.socket(connection.get_extra_info("socket").family) as probe:
        try:
            probe.bind((address, 0, *rest))
        except OSError:
            return False
    return True


def _parse_request(head: bytes) -> tuple[str, int, bytes]:
    """Return the host, the port, and the head to send there, which is empty for a tunnel."""
    parser = h11.Connection(h11.SERVER)
    # Python's own tunnels before 3.12, and some drivers, send no Host.
    parser.receive_data(head.replace(b" HTTP/1.1\r\n", b" HTTP/1.0\r\n", 1))
    request = parser.next_event()
    if not isinstance(request, h11.Request):
        raise ValueError(head)
    tunnel = request.method == b"CONNECT"
    url = urlsplit(("//" if tunnel else "") + request.target.decode())
    if not url.hostname or not (tunnel or url.scheme == "http"):
        raise ValueError(request.target)
    if tunnel:
        return url.hostname, url.port or 443, b""
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    version = head.partition(b"\r\n")[0].rpartition(b" ")[2]
    lines = [b" ".join((request.method, path.encode(), version)), b"Host: " + url.netloc.rpartition("@")[2].encode()]
    dropped = (b"host", b"connection", b"proxy-connection", b"proxy-authorization", b"keep-alive")
    lines += [name + b": " + value for name, value in request.headers.raw_items() if name.lower() not in dropped]
    # One request a connection: the next may be for another host, and must be judged again.
    return url.hostname, url.port or 80, b"\r\n".join([*lines, b"Connection: close", b"", b""])


def _response(status: str, text: str) -> bytes:
    body = text.encode() + b"\n"
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {len(body)}\r\n"
    return head.encode() + b"Connection: close\r\n\r\n" + body


async def _relay(inside: Streams, outside: Streams) -> None:
    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()
            writer.write_eof()
        except OSError:
            writer.close()

    try:
        await asyncio.gather(copy(inside[0], outside[1]), copy(outside[0], inside[1]))
    finally:
        outside[1].close()
