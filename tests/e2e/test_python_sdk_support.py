"""Fixtures for the Python SDK's tests. Each test runs on Cairn and again on AsyncCairn."""

import asyncio
import contextlib
import inspect
import threading

import pytest
from cairn import AsyncCairn, Cairn, CairnError
from cairn.arrival import Arrival
from cairn.bucket import Recovery
from cairn.operations import Resource
from cairn.snapshots import Diff
from harness.api import SMALL
from harness.faulty_proxy import FaultyProxy

MIB = 1024 * 1024


class Awaited:
    """Drives an async object from blocking code, through `await`, `async for` and `async with`."""

    def __init__(self, target, run):
        self.target, self.run = target, run

    def wrap(self, value):
        if inspect.iscoroutine(value):
            return self.wrap(self.run(value))
        if isinstance(value, (Arrival, Diff, Recovery)):
            return type(value)(*map(self.wrap, vars(value).values()))
        if isinstance(value, list):
            return [self.wrap(item) for item in value]
        return Awaited(value, self.run) if isinstance(value, Resource) else value

    def unwrap(self, value):
        if inspect.isfunction(value):
            return lambda sandbox: asyncio.to_thread(value, self.wrap(sandbox))
        return value.target if isinstance(value, Awaited) else value

    def __getattr__(self, name):
        value = getattr(self.target, name)
        if not inspect.ismethod(value):
            return self.wrap(value)
        return lambda *args, **options: self.wrap(value(*map(self.unwrap, args), **options))

    def __enter__(self):
        return self.__aenter__()

    def __exit__(self, *failure):
        return self.__aexit__(*failure)

    def __iter__(self):
        items = aiter(self.target)

        async def step():
            return await anext(items, None)

        return iter(lambda: self.run(step()), None)


@pytest.fixture
def run_on_loop():
    """Runs a coroutine on an event loop in another thread, and gives its result."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def run(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result(timeout=600)

    async def end_tasks():
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    yield run
    run(end_tasks())
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture(params=["blocking", "async"])
def connect_sdk(request, daemon, run_on_loop):
    with contextlib.ExitStack() as stack:

        def connect(**options):
            options = {"api_key": daemon.api.key, "base_url": daemon.api.url, **options}
            if request.param == "blocking":
                return stack.enter_context(Cairn(**options))
            return stack.enter_context(Awaited(AsyncCairn(**options), run_on_loop))

        yield connect


@pytest.fixture
def sdk(connect_sdk):
    return connect_sdk()


@pytest.fixture
def sdk_box(sdk):
    return sdk.sandboxes.create(**SMALL)


@pytest.fixture
def sdk_relay(daemon):
    with FaultyProxy(daemon) as proxy:
        yield proxy


@pytest.fixture
def relayed_box(connect_sdk, sdk_relay):
    """A sandbox whose calls pass through the relay, and are tried twice at most."""
    sandbox = connect_sdk(base_url=sdk_relay.url, retries=1).sandboxes.create(**SMALL)
    sdk_relay.heads.clear()
    return sandbox


@contextlib.contextmanager
def fails_with(code, status=0, match=None):
    with pytest.raises(CairnError, match=match) as caught:
        yield caught
    assert (caught.value.code, caught.value.status) == (code, status)
    assert len(str(caught.value).splitlines()) == 1


def sh(sandbox, script, **options):
    """Quicker than a login shell."""
    return sandbox.exec(["sh", "-ec", script], check=True, **options).stdout.strip()
