"""Two network namespaces of the test's own, joined to each other and to nothing else.

The test and its daemons run in `host`. Its default route leads to `world`, where the servers are.
"""

import contextlib
import ctypes
import os
import socket
import socketserver
import struct
import subprocess
import threading

from harness import Daemon

CLONE_NEWNET = 0x40000000

HOST = "203.0.113.1"
ROUTER = "203.0.113.2"
PUBLIC = "198.51.100.10"
PRIVATE = "10.9.0.10"
PRIVATE_DNS = "10.9.0.53"
LOOPBACK_DNS = "127.0.0.53"
GATEWAY = "192.0.0.1"

ECHO_PORT = 7000
OTHER_PORT = 7001


def _call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{function} failed")


def _current():
    return open("/proc/thread-self/ns/net")


@contextlib.contextmanager
def inside(namespace=None):
    """Moves this thread to that namespace, or to a new one, which it gives."""
    with _current() as outside:
        if namespace:
            _call("setns", namespace.fileno(), CLONE_NEWNET)
        else:
            _call("unshare", CLONE_NEWNET)
        try:
            yield namespace or _current()
        finally:
            _call("setns", outside.fileno(), CLONE_NEWNET)


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def nft(*arguments):
    return subprocess.check_output(["nft", *arguments], text=True)


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            while data := self.request.recv(1 << 20):
                self.request.sendall(data)


class TellPort(socketserver.BaseRequestHandler):
    def handle(self):
        self.request[1].sendto(b"%d\n" % self.client_address[1], self.client_address)


def answer(query):
    """Every name has the address PUBLIC, and no other."""
    question = query[12:query.index(b"\0", 12) + 5]
    wants_address = question[-4:-2] == b"\0\1"
    record = b"\xc0\x0c" + struct.pack(">HHIH", 1, 1, 0, 4) + socket.inet_aton(PUBLIC)
    header = query[:2] + struct.pack(">5H", 0x8180, 1, wants_address, 0, 0)
    return header + question + record * wants_address


class DnsOverUdp(socketserver.BaseRequestHandler):
    def handle(self):
        self.request[1].sendto(answer(self.request[0]), self.client_address)


class DnsOverTcp(socketserver.StreamRequestHandler):
    def handle(self):
        while size := self.rfile.read(2):
            reply = answer(self.rfile.read(int.from_bytes(size, "big")))
            self.wfile.write(len(reply).to_bytes(2, "big") + reply)


class Tcp(socketserver.ThreadingTCPServer):
    daemon_threads = True


Udp = socketserver.UDPServer


@contextlib.contextmanager
def serving(kind, handler, address, port):
    with kind((address, port), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield
        finally:
            server.shutdown()


@contextlib.contextmanager
def own_networks():
    with inside() as host, host, contextlib.ExitStack() as stack:

        def serve_all(resolver):
            for port in (ECHO_PORT, OTHER_PORT):
                stack.enter_context(serving(Tcp, Echo, "", port))
            stack.enter_context(serving(Tcp, DnsOverTcp, resolver, 53))
            stack.enter_context(serving(Udp, DnsOverUdp, resolver, 53))

        with inside() as world, world:
            ip(
                f"link add downlink type veth peer name cairn-uplink netns /proc/{os.getpid()}/fd/"
                f"{host.fileno()}",
                f"address add {ROUTER}/24 dev downlink",
                *(f"address add {address} dev lo" for address in (PUBLIC, PRIVATE, PRIVATE_DNS)),
                "link set dev lo up",
                "link set dev downlink up",
            )
            serve_all(PRIVATE_DNS)
            for address in (PUBLIC, PRIVATE):
                stack.enter_context(serving(Udp, TellPort, address, ECHO_PORT))

        ip(
            f"address add {HOST}/24 dev cairn-uplink",
            "link set dev lo up",
            "link set dev cairn-uplink up",
            f"route add default via {ROUTER}",
        )
        serve_all(LOOPBACK_DNS)
        yield


class NetworkedDaemon(Daemon):
    """Starts only within `own_networks`, under `wrapper`, with a resolv.conf of its own."""

    def __init__(self, **settings):
        super().__init__(**{"network": "auto", **settings})
        self.wrapper = []
        self.resolv_conf = self.scratch / "resolv.conf"
        self.resolv_conf.write_text(f"nameserver {LOOPBACK_DNS}\nsearch cairn.test\n")

    def command(self):
        assert socket.if_nametoindex("cairn-uplink")
        script = 'mount --bind "$0" /etc/resolv.conf; exec "$@"'
        private = ["unshare", "--mount", "sh", "-ec", script, str(self.resolv_conf)]
        return private + self.wrapper + super().command()
