"""Every failure that the SDK reports is a CairnError, of one line."""

import contextlib
import re
from collections.abc import Iterator

from .records import ExecResult, Snapshot

MAX_QUOTED_CHARACTERS = 200


class CairnError(Exception):
    """`status` is HTTP's, or 0 if the daemon gave none."""

    def __init__(self, status: int, code: str, message: str) -> None:
        self.status = status
        self.code = code
        # It may quote the guest, which must not add lines or terminal escapes to a log.
        self.message = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", message).strip()

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"


class CommandError(CairnError):
    """A command run with `check` did not exit with 0."""

    def __init__(self, result: ExecResult) -> None:
        self.result = result
        if result.timed_out:
            message = "the command timed out"
        elif result.signal:
            message = f"the command was killed by {result.signal}"
        else:
            message = f"the command exited with {result.exit_code}"
        tail = result.stderr.strip()[-MAX_QUOTED_CHARACTERS:]
        super().__init__(0, "command_failed", f"{message}: {tail}" if tail else message)


class AttemptError(CairnError):
    """An attempt left `snapshot` behind. The cause is the exception of its work, if any."""

    def __init__(self, code: str, snapshot: Snapshot, what: str, why: CairnError) -> None:
        self.snapshot = snapshot
        kept = f"snapshot {snapshot.id} ({snapshot.name}) is kept"
        super().__init__(0, code, f"{what}: {why.message}; {kept}")


@contextlib.contextmanager
def ignoring_not_found() -> Iterator[None]:
    try:
        yield
    except CairnError as error:
        if error.code != "not_found":
            raise
