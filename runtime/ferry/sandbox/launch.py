"""The first program of every sandbox: makes its network and its limits, then becomes bubblewrap.

It runs as a script, on the standard library alone. The sockets that it opens in the new network namespace go to the
service, which answers on them from outside. Nothing inside the sandbox has a say in what they reach.
"""

import ctypes
import fcntl
import json
import os
import resource
import signal
import socket
import struct
import sys
from contextlib import suppress

UID = 1000
CLONE_NEWUTS, CLONE_NEWUSER, CLONE_NEWNET = 0x04000000, 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1
SO_ATTACH_FILTER = 26

# Classic BPF: keep only a TCP reset with sequence number 0, which is how the kernel refuses a connection.
REFUSALS_ONLY = (
    (0x30, 0, 0, 33),  # load the TCP flags
    (0x15, 0, 3, 0x14),  # RST and ACK?
    (0x20, 0, 0, 24),  # load the sequence number
    (0x15, 0, 1, 0),
    (0x06, 0, 0, 40),  # keep both headers
    (0x06, 0, 0, 0),
)


def write(path: str, text: str) -> None:
    with open(path, "w", encoding="ascii") as file:  # noqa: PTH123 (pathlib would double the start-up time)
        file.write(text)


def enter_namespaces() -> None:
    uid, gid = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWUTS):
        raise OSError(f"the host refuses a user namespace ({os.strerror(ctypes.get_errno())})")
    write("/proc/self/setgroups", "deny")
    # Not uid 0, so that the capabilities held now end at exec.
    write("/proc/self/uid_map", f"{UID} {uid} 1")
    write("/proc/self/gid_map", f"{UID} {gid} 1")
    # This counts within the new namespace only. Bubblewrap takes both, so the program can make none of its own, and
    # with it no unlimited tmpfs. Old kernels and some containers do not have the file, or do not let it be written.
    with suppress(OSError):
        write("/proc/sys/user/max_user_namespaces", "2")
    # A container's system call filter refuses this, and the sandbox then keeps the container's name.
    with suppress(PermissionError):
        socket.sethostname("ferry")


def make_every_address_local() -> None:
    """Do `ip link set lo up; ip route add local default dev lo`."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as link:
        fcntl.ioctl(link, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        # rtmsg (table local, scope host, type local), then RTA_OIF naming lo.
        route = struct.pack("8BI", socket.AF_INET, 0, 0, 0, 255, 3, 254, 2, 0) + struct.pack("HHI", 8, 4, 1)
        # RTM_NEWROUTE, with NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE.
        link.send(struct.pack("IHHII", 16 + len(route), 24, 0x405, 1, 0) + route)
        if error := -struct.unpack_from("i", link.recv(4096), 16)[0]:
            raise OSError(error, os.strerror(error))


def open_sockets(listen: list[tuple[str, int]]) -> list[socket.socket]:
    names = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    names.bind(("127.0.0.1", 53))
    resets = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in REFUSALS_ONLY))
    resets.setsockopt(
        socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", len(REFUSALS_ONLY), ctypes.addressof(program))
    )
    return [names, resets, *(socket.create_server((address, port)) for address, port in listen)]


def main() -> None:
    plan, command = json.loads(sys.argv[1]), sys.argv[2:]
    if plan["cgroup"]:
        write(plan["cgroup"] + "/cgroup.procs", "0")
    # When the host runs out of memory, the kernel takes a sandbox before the service or the engine.
    write("/proc/self/oom_score_adj", "1000")
    if plan["channel"] is not None:
        enter_namespaces()
        make_every_address_local()
        channel = socket.socket(fileno=plan["channel"])
        for opened in open_sockets(plan["listen"]):
            socket.send_fds(channel, [b"+"], [opened.fileno()])
        channel.detach()
    for name, value in plan["rlimits"].items():
        limit = getattr(resource, name)
        ceiling = resource.getrlimit(limit)[1]
        resource.setrlimit(limit, (value if ceiling == resource.RLIM_INFINITY else min(value, ceiling),) * 2)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(command[0], command, os.environ if plan["channel"] is None else {})


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
