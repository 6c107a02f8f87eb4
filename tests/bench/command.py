"""Runs the `cairn` command against a daemon."""

import os
import subprocess

from harness import BUILD


def start_command(daemon, *arguments):
    return subprocess.Popen(
        [BUILD / "cli/cairn", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        env={**os.environ, **daemon.environment},
    )


def finish_command(process):
    """Gives its output."""
    output = process.communicate()[0]
    assert process.returncode == 0, f"{process.args} failed"
    return output
