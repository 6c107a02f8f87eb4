"""What the long-running scripts share."""

import argparse
import contextlib
import sys


def at_least(least):
    """The type of an option that takes a whole number."""

    def parse(text):
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from {least}")
        return int(text)

    return parse


@contextlib.contextmanager
def log_on_failure(daemon):
    try:
        yield
    except Exception:
        lines = daemon.log.read_text(errors="replace").splitlines()
        print("The daemon's log ends:", *lines[-100:], sep="\n", file=sys.stderr)
        raise
