"""Tries a call again while that is safe and may help."""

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
    used = 0
    asked = 0.0
    while True:
        try:
            return await try_once()
        except Setback as setback:
            # "Cannot connect" or "busy" would hide that an earlier try may have done the work.
            if worst is None or not worst.maybe_done:
                worst = setback
            pause, limited = setback.pause, setback.error.status == 429
        asked += pause
        if used >= retries or asked > LONGEST_PAUSE_S:
            raise worst.error from worst.__cause__
        if limited and pause:
            # A rate limit uses up no try, since it ends for sure. The jitter spreads out a crowd.
            backoff = pause * random.uniform(0.5, 1.5)
        else:
            backoff = min(FIRST_PAUSE_S * 2**used, LONGEST_PAUSE_S) * random.uniform(0.5, 1)
            used += 1
        await mode.sleep(max(pause, backoff))
