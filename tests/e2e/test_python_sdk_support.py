"""Fixtures for the Python SDK's tests. Each test runs on Cairn and again on AsyncCairn."""

import asyncio
import contextlib
import inspect
import re
import threading

import pytest
from cairn import AsyncCairn, Cairn, CairnError
from cairn.arrival import Arrival
from cairn.bucket import Recovery
from cairn.operations import Resource
from cairn.snapshots import Diff
from harness.api import SMALL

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


class Relay:
    """A loopback proxy that notes each request, and spoils those that it is told to."""

    def __init__(self, daemon_url, run, tls=None):
        self.daemon = daemon_url.removeprefix("http://").split(":")
        self.requests = []
        self.keys = []
        self.faults = []
        self.connections = 0
        self.run = run
        self.server = run(asyncio.start_server(self.serve, "127.0.0.1", 0, ssl=tls))
        self.port = self.server.sockets[0].getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def spoil(self, request="", times=1, **fault):
        """The fault is `cut_request` or `cut_reply` after so many bytes, or a `status` to give."""
        self.faults += [(request, fault)] * times

    def stop_listening(self):
        self.server.get_loop().call_soon_threadsafe(self.server.close)
        self.run(asyncio.sleep(0))

    def note(self, head):
        line = head.split(" HTTP/1.1")[0]
        self.requests.append(line)
        self.keys += re.findall(r"Idempotency-Key: (\S+)", head)
        if self.faults and re.search(self.faults[0][0], line):
            return dict(self.faults.pop(0)[1])
        return {}

    async def serve(self, from_client, to_client):
        self.connections += 1
        from_daemon, to_daemon = await asyncio.open_connection(*self.daemon)
        fault = {}

        async def pump(source, sink, cut):
            nonlocal fault
            with contextlib.suppress(OSError):
                while data := await source.read(MIB):
                    if sink is to_daemon and re.match(rb"[A-Z]+ /v1/", data):
                        fault = self.note(data.decode("latin-1"))
                        to_client.write(canned_reply(**fault) if "status" in fault else b"")
                    if "status" in fault:
                        continue
                    sink.write(data[: fault.get(cut)])
                    await sink.drain()
                    if cut in fault:
                        fault[cut] -= len(data)
                        if fault[cut] < 0:
                            break
            to_client.close()
            to_daemon.close()

        await asyncio.gather(
            pump(from_client, to_daemon, "cut_request"), pump(from_daemon, to_client, "cut_reply")
        )


def canned_reply(status, header="Retry-After: 0"):
    body = "<html>\nnot the daemon\n</html>"
    head = f"HTTP/1.1 {status} Refused\r\nConnection: close\r\nContent-Length: {len(body)}"
    return f"{head}\r\n{header}\r\n\r\n{body}".encode()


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
def sdk_relay(daemon, run_on_loop):
    relay = Relay(daemon.api.url, run_on_loop)
    yield relay
    relay.stop_listening()


@pytest.fixture
def relayed_box(connect_sdk, sdk_relay):
    """A sandbox whose calls pass through the relay, and are tried twice at most."""
    sandbox = connect_sdk(base_url=sdk_relay.url, retries=1).sandboxes.create(**SMALL)
    sdk_relay.requests.clear()
    sdk_relay.keys.clear()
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
