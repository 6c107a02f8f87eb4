"""Runs a real cairnd on a state directory of its own."""

import contextlib
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from pathlib import Path

from .api import Api
from .paths import BUILD
from .waiting import wait_for


class Daemon:
    """Settings are keywords: `page_tracking="pagemap"` gives `--page-tracking=pagemap`.

    As a context manager it starts the daemon, and afterwards removes all that it made.
    """

    def __init__(self, state=None, checked=True, program=None, user=None, **settings):
        self.scratch = Path(tempfile.mkdtemp(prefix="cairn-test-"))
        self.runtime = Path(tempfile.mkdtemp(prefix="cairn-", dir="/dev/shm"))
        self.runtime.chmod(0o711)
        self.state = Path(state or self.scratch / "state")
        self.log = self.scratch / "log"
        self.fault_file = self.scratch / "fault"
        self.program = program or BUILD / "cairnd"
        self.user = user
        self.settings = {"audit": True, "spares": 0, "fault_file": self.fault_file, **settings}
        self.api = Api("", "", checked)
        self.process = None
        if user:
            shutil.chown(self.scratch, user)
            shutil.chown(self.runtime, user)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exception):
        self.close()

    def command(self):
        settings = {
            "state_dir": self.state,
            "runtime_dir": self.runtime,
            "listen": "127.0.0.1:0",
            "network": "off",
            **self.settings,
        }
        return [str(self.program)] + [
            "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
            for name, value in settings.items()
            if value is not None and value is not False
        ]

    def start(self, **settings):
        """Also for a restart, after which `api` and its sandboxes go on working."""
        self.settings.update(settings)
        with self.log.open("ab") as log:
            seen = log.tell()
            self.process = subprocess.Popen(
                self.command(), stdin=subprocess.DEVNULL, stdout=log, stderr=log, user=self.user
            )

        def ready():
            assert self.process.poll() is None, f"cairnd ended:\n{self.log.read_text()}"
            return b"ready at" in self.log.read_bytes()[seen:]

        wait_for(ready, "cairnd to start", timeout=180)
        self.api.point_at(self.environment["CAIRN_API_URL"], self.environment["CAIRN_API_KEY"])
        return self

    @property
    def environment(self):
        lines = (self.state / "client.env").read_text().splitlines()
        return dict(line.split("=", 1) for line in lines)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(timeout=180) == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self, **settings):
        self.stop()
        return self.start(**settings)

    def arm_fault(self, count, action):
        """Acts (kill, eio or enospc) at the count-th fault point from now.

        With " collect" or " ahead" behind the action, only the points of that work count.
        """
        self.fault_file.write_text(f"{count} {action}")

    def disarm_fault(self):
        """Gives whether the fault happened."""
        happened = not self.fault_file.exists()
        self.fault_file.unlink(missing_ok=True)
        return happened

    def vm_processes(self, program="qemu-system|nbdkit"):
        """The QEMU and nbdkit processes that this daemon started, as {pid: arguments}."""
        found = {}
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            try:
                arguments = path.read_text(errors="replace").split("\0")
            except OSError:
                continue
            if re.search(program, arguments[0]) and any(
                f"{self.runtime}/" in argument for argument in arguments
            ):
                found[int(path.parent.name)] = arguments
        return found

    def kill_vms(self, **which):
        for pid in self.vm_processes(**which):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def query(self, sql):
        """One value from the database."""
        with contextlib.closing(sqlite3.connect(self.state / "db/cairn.sqlite")) as database:
            return database.execute(sql).fetchone()[0]

    def packs(self):
        return set(os.listdir(self.state / "store/packs"))

    def stored_bytes(self):
        """The space that the store and the disk layers take."""
        sizes = {}
        for path in [*self.state.glob("store/packs/*"), *self.state.glob("layers/*")]:
            try:
                status = path.stat()
            except FileNotFoundError:
                continue
            sizes[status.st_ino] = status.st_blocks * 512
        return sum(sizes.values())

    def close(self):
        try:
            if self.process and self.process.poll() is None:
                self.stop()
            log = self.log.read_text(errors="replace") if self.log.exists() else ""
            assert not re.search("Sanitizer|runtime error|assertion|audit: ", log), log
        finally:
            if self.process:
                self.kill()
            self.kill_vms()
            self.api.http.close()
            shutil.rmtree(self.runtime, ignore_errors=True)
            shutil.rmtree(self.scratch)
