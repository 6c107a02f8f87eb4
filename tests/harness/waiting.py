import time


def wait_for(condition, what, timeout=60):
    """Gives the first true value of `condition`. The time-out only stops a hang."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value
