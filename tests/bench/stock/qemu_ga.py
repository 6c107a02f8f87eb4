"""The real qemu-guest-agent, reached on its socket: libvirt in between would only add time."""

import base64
import json
import time

from .port import connect

PORT = "qemu-ga"
CHUNK_BYTES = 4 << 20


class QemuGa:
    def __init__(self, guest):
        """Starts it in a guest that was booted with PORT."""
        guest.sh("qemu-ga --daemonize --statedir /run --path /dev/vport*p2")
        self.file = connect(guest.sockets[PORT])

    def close(self):
        self.file.close()

    def call(self, command, arguments):
        self.file.write(json.dumps({"execute": command, "arguments": arguments}).encode() + b"\n")
        self.file.flush()
        reply = json.loads(self.file.readline())
        assert "return" in reply, reply
        return reply["return"]

    def exec(self, program, poll_ms):
        pid = self.call("guest-exec", {"path": program, "capture-output": True})["pid"]
        while True:
            time.sleep(poll_ms / 1000)
            if (status := self.call("guest-exec-status", {"pid": pid}))["exited"]:
                assert status["exitcode"] == 0, status
                return

    def copy_in(self, source, path):
        handle = self.call("guest-file-open", {"path": path, "mode": "w"})
        with source.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                encoded = base64.b64encode(chunk).decode()
                self.call("guest-file-write", {"handle": handle, "buf-b64": encoded})
        self.call("guest-file-close", {"handle": handle})

    def copy_out(self, path, target):
        handle = self.call("guest-file-open", {"path": path, "mode": "r"})
        with target.open("wb") as file:
            request = {"handle": handle, "count": CHUNK_BYTES}
            while (reply := self.call("guest-file-read", request))["count"]:
                file.write(base64.b64decode(reply["buf-b64"]))
        self.call("guest-file-close", {"handle": handle})
