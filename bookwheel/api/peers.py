"""Which operating-system account holds the client's end of a loopback connection."""

import ipaddress
import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

Address = tuple[str, int]

_NO_ACCOUNT = -1
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_NETLINK_HEADER = struct.Struct("=IHHII")  # length, type, flags, sequence number, sender
_DIAG_REPLY = struct.Struct("=4x4s56xII")  # of inet_diag_msg: both ports, uid, inode


def is_own_account(client: Address, server: Address) -> bool:
    """Whether the client runs as this process's account, or as root. False if the system cannot tell."""
    if sys.platform != "linux":
        return _is_own_process(client, server)
    uid = _uid_by_netlink(client, server)
    if uid is None:  # some kernels and sandboxes have no sock_diag
        uid = _uid_by_proc(client, server)
    return uid in (0, os.geteuid())


def _uid_by_netlink(client: Address, server: Address) -> int | None:
    """One lookup, however many sockets there are, or None if it fails. See linux/inet_diag.h."""
    family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
    ports = struct.pack("!HH", client[1], server[1])
    hosts = b"".join(ipaddress.ip_address(host).packed.ljust(16, b"\0") for host, _ in (client, server))
    any_interface_or_cookie = struct.pack("=Iq", 0, -1)
    query = struct.pack("=BBxxi", family, socket.IPPROTO_TCP, -1) + ports + hosts + any_interface_or_cookie
    header = _NETLINK_HEADER.pack(
        _NETLINK_HEADER.size + len(query), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0
    )
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.connect((0, 0))  # from now on, no process can send to this socket
            kernel.send(header + query)
            reply = kernel.recv(4096, socket.MSG_DONTWAIT)
    except OSError:
        return None
    if _NETLINK_HEADER.unpack_from(reply)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    found_ports, uid, inode = _DIAG_REPLY.unpack_from(reply, _NETLINK_HEADER.size)
    # If the connection is gone, the kernel may describe a listener on the client's port instead.
    return _holder(uid, inode) if found_ports == ports else _NO_ACCOUNT


def _uid_by_proc(client: Address, server: Address) -> int:
    """An IPv6 socket that is connected to an IPv4 address is in tcp6, under the mapped addresses."""
    mapped = "" if ":" in client[0] else "::ffff:"
    for table, prefix in (("tcp", ""), ("tcp6", mapped)):
        ends = [_as_in_proc(prefix + host, port) for host, port in (client, server)]
        with suppress(OSError), Path("/proc/net", table).open() as rows:
            for fields in map(str.split, rows):
                if fields[1:3] == ends:
                    return _holder(uid=int(fields[7]), inode=int(fields[9]))
    return _NO_ACCOUNT


def _as_in_proc(host: str, port: int) -> str:
    words = struct.iter_unpack("=I", ipaddress.ip_address(host).packed)
    return "".join(f"{word:08X}" for (word,) in words) + f":{port:04X}"


def _holder(uid: int, inode: int) -> int:
    """A socket that its process has closed has no inode, and shows uid 0 whoever opened it."""
    return uid if inode else _NO_ACCOUNT


def _is_own_process(client: Address, server: Address) -> bool:
    """macOS and Windows name a socket's process, not its account."""
    import psutil

    with suppress(psutil.Error, OSError):
        for pid, local, remote in _connections():
            if pid and (_unmapped(local), _unmapped(remote)) == (client, server):
                return psutil.Process(pid).username() in (psutil.Process().username(), "root")
    return False


def _connections() -> Iterator[tuple[int | None, Address, Address]]:
    import psutil

    try:
        yield from (
            (each.pid, each.laddr, each.raddr)
            for each in psutil.net_connections("tcp")
            if each.laddr and each.raddr
        )
    except psutil.AccessDenied:  # macOS shows an account only the sockets of its own processes
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                found = process.net_connections("tcp")
                yield from (
                    (process.pid, each.laddr, each.raddr) for each in found if each.laddr and each.raddr
                )


def _unmapped(address: Address) -> Address:
    return address[0].removeprefix("::ffff:"), address[1]
