"""As much of guest/protocol.h as it takes to greet the guest and run a script in it."""

import itertools
import os
import socket
import struct
import time

HEADER = struct.Struct("<BBHI")
SYNC_REST = struct.Struct("<q64s64s40s8x520x")  # a SyncMessage after its nonce
START, END = 0xCA, b"\x1e"
FRAME_MAX_BYTES = 32768
MAX_PAYLOAD = FRAME_MAX_BYTES - HEADER.size - len(END)
STREAM_WINDOW = 512 * 1024
SYNC, THAW, COMMAND, RUN, STDIN, CREDIT = 1, 3, 4, 5, 6, 32
HELLO, READY, STDOUT, STDERR, EXIT = 64, 65, 67, 68, 69
PROGRAM_ARGV = 0
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def connect(path):
    """Gives a file. The time-out only stops a hang."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.settimeout(600)
        return connection.makefile("rwb", 1 << 16)


def _now_us():
    return time.time_ns() // 1000


class Port:
    def __init__(self, path):
        self.file = connect(path)
        self.streams = itertools.count(1)

    def close(self):
        self.file.close()

    def _send(self, kind, stream, payload):
        self.file.write(HEADER.pack(START, kind, len(payload), stream) + payload + END)

    def _receive(self):
        self.file.flush()
        while not (ahead := self.file.peek()).startswith(bytes([START])):
            assert ahead, "the stock guest's QEMU ended"
            self.file.read(len(ahead) - len(ahead.lstrip(b"\0")) or 1)
        _, kind, size, _ = HEADER.unpack(self.file.read(HEADER.size))
        return kind, self.file.read(size + len(END))[:size]

    def greet(self):
        """The exchange that Cairn also waits for before it answers a restore or a fork."""
        kind = HELLO
        while True:
            if kind == HELLO:
                nonce = os.urandom(8)
                rest = SYNC_REST.pack(_now_us(), os.urandom(64), b"stock", b"0" * 32)
                self.file.write(bytes(FRAME_MAX_BYTES))
                self._send(SYNC, 0, nonce + rest)
            kind, payload = self._receive()
            if kind == READY and payload.startswith(nonce):
                failure = payload[16:].rstrip(b"\0")
                assert not failure, f"the stock guest failed at {failure.decode()}"
                return

    def set_clock(self):
        """Moves the guest's wall clock forward to the host's, as Cairn does after a pause."""
        self._send(THAW, 0, struct.pack("<q", _now_us()))
        self.file.flush()

    def sh(self, script, stdin=b""):
        stream = next(self.streams)
        words = ["/workspace", "sh", "-ec", script, PATH]
        self._send(COMMAND, stream, "".join(f"{word}\0" for word in words).encode())
        self._send(RUN, stream, struct.pack("<IIHH", PROGRAM_ARGV, 3, 0, 0))

        pieces = [stdin[at : at + MAX_PAYLOAD] for at in range(0, len(stdin), MAX_PAYLOAD)] + [b""]
        credit = STREAM_WINDOW
        output = {STDOUT: b"", STDERR: b""}
        while True:
            while pieces and len(pieces[0]) <= credit:
                credit -= len(pieces[0])
                self._send(STDIN, stream, pieces.pop(0))
            kind, payload = self._receive()
            if kind == CREDIT:
                credit += int.from_bytes(payload, "little")
            elif kind == EXIT:
                assert not any(payload), f"{script} failed: {output[STDERR].decode()}"
                return output[STDOUT].decode().strip()
            else:
                output[kind] += payload
