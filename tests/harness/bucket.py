"""A real S3-compatible server on loopback, and a proxy that can hold up or spoil its requests."""

import contextlib
import http.client
import http.server
import json
import secrets
import socket
import subprocess
import threading

import httpx

from .waiting import wait_for

PORTS = "master volume filer s3".split()


def free_ports(count):
    with contextlib.ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


class Server:
    """SeaweedFS. Tests look behind its S3 API through its filer, which needs no signature."""

    def __init__(self, directory):
        self.directory = directory
        self.credentials = directory / "credentials"
        self.key = directory / "key"
        secret = secrets.token_urlsafe() + "/+"
        self.key.write_text(secrets.token_hex(32) + "\n")
        self.credentials.write_text(f"AWS_ACCESS_KEY_ID=test\nAWS_SECRET_ACCESS_KEY={secret}\n")
        identity = {"name": "test", "actions": ["Admin", "Read", "Write", "List"]}
        identity["credentials"] = [{"accessKey": "test", "secretKey": secret}]
        (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def __enter__(self):
        names = [f"{name}.port{kind}" for name in PORTS for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names))))
        self.port = ports["s3.port"]
        options = {
            **ports, "dir": ".", "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3": "true",
            "s3.config": "s3.json", "s3.port.iceberg": 0, "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock", "master.telemetry": "false", "volume.max": 100,
            "master.volumeSizeLimitMB": 1024, "master.raftHashicorp": "true",
        }
        with (self.directory / "log").open("w") as log:
            self.process = subprocess.Popen(
                ["weed", "server", *(f"-{name}={value}" for name, value in options.items())],
                cwd=self.directory, stdout=log, stderr=log,
            )
        address = f"http://127.0.0.1:{ports['filer.port']}/buckets/cairn"
        self.filer = httpx.Client(base_url=address, trust_env=False, timeout=120)
        try:
            wait_for(self.is_ready, "the S3 server to start", timeout=180)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.filer.close()
        self.process.kill()
        self.process.wait()

    def is_ready(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()
        with contextlib.suppress(OSError, httpx.TransportError):
            socket.create_connection(("127.0.0.1", self.port)).close()
            return self.filer.put("/ready", content=bytes(1 << 16)).is_success

    def settings(self, prefix, port=None):
        return {
            "bucket_url": f"http://127.0.0.1:{port or self.port}/cairn",
            "bucket_prefix": prefix,
            "bucket_credentials": self.credentials,
            "bucket_key": self.key,
        }

    def sizes(self, folder):
        """Of the objects in a folder, by their keys."""
        reply = self.filer.get(
            f"/{folder}/", params={"limit": 100_000}, headers={"Accept": "application/json"}
        )
        entries = [] if reply.status_code == 404 else reply.json()["Entries"] or []
        return {e["FullPath"].removeprefix("/buckets/cairn/"): e["FileSize"] for e in entries}

    def read(self, key):
        return self.filer.get(f"/{key}").content

    def write(self, key, content):
        self.filer.put(f"/{key}", content=content).raise_for_status()

    def remove(self, key):
        self.filer.delete(f"/{key}").raise_for_status()


class Proxy(http.server.ThreadingHTTPServer):
    """Asks `meddle(method, path)` before each request.

    That may wait, and gives None to pass it on, "cut" to hang up, or a status and an error's code.
    """

    request_queue_size = 64

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream = server.port
        self.port = self.server_address[1]
        self.meddle = lambda method, path: None
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A daemon that was killed leaves broken connections."""


class Relay(http.server.BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        verdict = self.server.meddle(self.command, self.path)
        if verdict == "cut":
            return
        if verdict:
            status, headers = verdict[0], []
            content = f"<Error><Code>{verdict[1]}</Code><Message>As told</Message></Error>".encode()
        else:
            upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
            with contextlib.closing(upstream):
                upstream.request(self.command, self.path, body or None, dict(self.headers))
                reply = upstream.getresponse()
                status, headers, content = reply.status, reply.getheaders(), reply.read()

        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_DELETE = relay
