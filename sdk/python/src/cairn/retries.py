"""Tries a call again while that is safe and may help."""

import itertools
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from .errors import CairnError
from .modes import Mode

T = TypeVar("T")

FIRST_PAUSE_S = 0.25
LONGEST_PAUSE_S = 60


class Setback(Exception):
    """The failure of one try, where another might succeed."""

    def __init__(self, error: CairnError, pause: float = 0, maybe_done: bool = False) -> None:
        self.error = error
        self.pause = pause
        self.maybe_done = maybe_done


def as_setback(refusal: CairnError, retry_after: str) -> Exception:
    """Only the refusal of a busy server is worth another try."""
    if refusal.status not in (429, 503):
        return refusal
    return Setback(refusal, pause=int(retry_after) if retry_after.isdecimal() else 0)


async def persist(mode: Mode, retries: int, try_once: Callable[[], Awaitable[T]]) -> T:
    worst = None
    for number in itertools.count():
        try:
            return await try_once()
        except Setback as setback:
            # "Cannot connect" or "busy" would hide that an earlier try may have done the work.
            if worst is None or not worst.maybe_done:
                worst = setback
            pause = setback.pause
        if number >= retries or pause > LONGEST_PAUSE_S:
            break
        backoff = min(FIRST_PAUSE_S * 2**number, LONGEST_PAUSE_S) * random.uniform(0.5, 1)
        await mode.sleep(max(pause, backoff))
    assert worst
    raise worst.error from worst.__cause__
