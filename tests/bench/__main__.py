import argparse
import importlib
import sys
import time
import traceback
from pathlib import Path

from harness import BUILD

from . import __doc__ as summary
from .report import Report
from .setting import Bench
from .supervisor import supervise
from .system import describe

SECTIONS = (
    "snapshot limit scaling range fork idle clients agent archive disk inspect travel load"
).split()


def count(text):
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse_options():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=summary)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    for name, default, meaning in [
        ("--rounds", 10, "samples of what takes under a second (4x for clients and exec)"),
        ("--slow-rounds", 3, "samples of what takes seconds"),
        ("--vcpus", 1, "the guest's processors"),
    ]:
        parser.add_argument(
            name, type=count, default=default, metavar="N", help=f"{meaning}; default: {default}"
        )
    parser.add_argument(
        "--shrink", type=int, choices=[1, 2, 4, 8, 16], default=1, help="divide sizes, for a trial"
    )
    parser.add_argument("--no-stock", dest="stock", action="store_false", help="Cairn alone")
    parser.add_argument(
        "--directory",
        type=Path,
        default="/var/tmp",
        help="on the disk to measure: 20 GB free, and open to QEMU's user; default: %(default)s",
    )

    options = parser.parse_args()
    for name in options.sections:
        if name not in SECTIONS:
            parser.error(f"no section is called {name}; choose from {', '.join(SECTIONS)}")
    if not options.directory.is_dir():
        parser.error(f"{options.directory} is not a directory")
    if not (BUILD / "cairnd").exists():
        parser.error(f"{BUILD} has no cairnd; build it, or set CAIRN_BUILD_DIR")
    return options


def run_section(bench, name):
    """Gives whether it ran to its end. One that fails does not cost the others."""
    started = time.monotonic()
    report = Report()
    try:
        importlib.import_module(f"bench.sections.{name}").run(bench, report)
    except Exception:
        traceback.print_exc()
        print(f"\n## {name.title()}\n\nThis section failed.")
        return False
    print(f"\n## {name.title()}\n\n{report.render()}")
    print(f"({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)
    return True


def run_all(options, scratch):
    bench = Bench(options, scratch)
    print(f"# Benchmark\n\n{describe(bench)}")
    finished = [run_section(bench, name) for name in options.sections or SECTIONS]
    return 0 if all(finished) else 1


if __name__ == "__main__":
    chosen = parse_options()
    sys.exit(supervise(chosen.directory, lambda scratch: run_all(chosen, scratch)))
