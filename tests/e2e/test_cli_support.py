"""What the tests of the cairn command share: ways to run it, and a proxy that misbehaves."""

import contextlib
import fcntl
import json
import os
import select
import socket
import socketserver
import subprocess
import termios
import threading
from urllib.parse import urlsplit

from harness.paths import BUILD

PROGRAM = BUILD / "cli/cairn"
TIMEOUT = 300
SMALL = ["--vcpus", "1", "--ram-mb=256", "--disk-gb", "2"]

# Their own exit code would pass for a failure that a test expects.
SANITIZERS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "halt_on_error=1:exitcode=99"}


class Cairn:
    """Runs the command with no settings but the given ones."""

    def __init__(self, **variables):
        self.environment = {"PATH": os.environ["PATH"], **SANITIZERS, **variables}

    @classmethod
    def of(cls, daemon, **variables):
        return cls(**daemon.environment, **variables)

    def start(self, *arguments, **options):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([PROGRAM, *arguments], env=self.environment, **streams | options)

    def run(self, *arguments, input=b"", **options):
        with self.start(*arguments, **options) as process:
            try:
                output = process.communicate(input, TIMEOUT)
            finally:
                process.kill()
        return subprocess.CompletedProcess(arguments, process.returncode, *output)

    def __call__(self, *arguments, **options):
        """Gives the output of a run that must succeed."""
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result
        return result.stdout.decode().strip()

    def json(self, *arguments):
        return json.loads(self("--json", *arguments))

    def fails(self, *arguments, code=1, **options):
        """Gives the one line that a failure must print."""
        result = self.run(*arguments, **options)
        assert (result.returncode, result.stdout) == (code, b""), result
        (line,) = result.stderr.decode().splitlines()
        assert line.startswith("cairn: ")
        return line


class Terminal:
    def __init__(self):
        self.master, self.slave = os.openpty()
        termios.tcsetwinsize(self.master, (30, 100))
        self.first_modes = termios.tcgetattr(self.slave)
        self.screen = b""

    def start(self, cairn, *arguments):
        self.process = cairn.start(
            *arguments,
            **dict.fromkeys(["stdin", "stdout", "stderr"], self.slave),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        return self.process

    def type(self, keys):
        os.write(self.master, keys)

    def expect(self, text):
        while text not in self.screen:
            assert select.select([self.master], [], [], 60)[0], self.screen
            self.screen += os.read(self.master, 4096)
        self.screen = self.screen.split(text, 1)[1]

    @property
    def is_restored(self):
        return termios.tcgetattr(self.slave) == self.first_modes

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)


def http_reply(status, body):
    text = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s" % (status, len(text), text)


class Proxy(socketserver.ThreadingTCPServer):
    """Stands before a daemon, and records the heads of requests.

    `interfere(head)` gives None to pass a request on, bytes to answer in the daemon's place, or a
    number to pass on only so many bytes of the reply. Then it hangs up, or with `stall` goes quiet.
    """

    daemon_threads = True

    def __init__(self, daemon, interfere=lambda head: None, stall=False):
        super().__init__(("127.0.0.1", 0), None)
        self.upstream = ("127.0.0.1", urlsplit(daemon.api.url).port)
        self.interfere = interfere
        self.stall = stall
        self.heads = []
        self.clients = []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.cairn = Cairn(CAIRN_API_URL=self.url, CAIRN_API_KEY=daemon.api.key)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.hang_up()
        self.server_close()

    @property
    def requests(self):
        return [head.split(" HTTP/")[0] for head in self.heads]

    def hang_up(self):
        for client in self.clients:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def finish_request(self, client, address):
        self.clients.append(client)
        allowance = [None]
        with contextlib.suppress(OSError), socket.create_connection(self.upstream) as daemon:
            threading.Thread(target=self.pass_replies, args=[daemon, client, allowance]).start()
            try:
                self.pass_requests(client, daemon, allowance)
            finally:
                daemon.shutdown(socket.SHUT_RDWR)

    def pass_requests(self, client, daemon, allowance):
        while data := client.recv(1 << 16):
            if data.startswith((b"GET /", b"POST /", b"PUT /", b"DELETE /")):
                self.heads.append(data.split(b"\r\n\r\n")[0].decode())
                verdict = self.interfere(self.heads[-1])
                if isinstance(verdict, bytes):
                    client.sendall(verdict)
                    continue
                allowance[0] = verdict
            daemon.sendall(data)

    def pass_replies(self, daemon, client, allowance):
        with contextlib.suppress(OSError):
            while data := daemon.recv(1 << 16):
                left = allowance[0]
                if left is not None:
                    allowance[0] -= len(data)
                client.sendall(data[:left])
                if left is not None and left <= len(data):
                    if self.stall:
                        return
                    break
            client.shutdown(socket.SHUT_RDWR)


def cut(marker, after=0, times=None):
    """For a Proxy: cuts the replies to requests that contain `marker`, or the first `times`."""
    seen = []

    def interfere(head):
        if marker not in head:
            return None
        seen.append(head)
        return after if times is None or len(seen) <= times else None

    return interfere
