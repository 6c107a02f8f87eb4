"""What the tests of the cairn command share: ways to run it."""

import fcntl
import json
import os
import select
import subprocess
import termios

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
    def of(cls, server, **variables):
        """For a daemon, or a proxy before one."""
        return cls(**server.environment, **variables)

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
