"""Publishes one coroutine as a blocking method and as an async one, with exact types for both.

Every public class is generic in its Mode, and the type of a method follows that parameter.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, cast, overload

from .modes import Async, Blocking, Mode

M = TypeVar("M", bound=Mode)
P = ParamSpec("P")
R = TypeVar("R", covariant=True)
Item = TypeVar("Item")
BlockingSelf = TypeVar("BlockingSelf", bound="Closable[Blocking]")
AsyncSelf = TypeVar("AsyncSelf", bound="Closable[Async]")


class Resource(Generic[M]):
    def __init__(self, mode: M) -> None:
        self._mode = mode


class Operation(Protocol[P, R]):
    @overload
    def __get__(self, instance: Resource[Blocking], owner: Any) -> Callable[P, R]: ...

    @overload
    def __get__(
        self, instance: Resource[Async], owner: Any
    ) -> Callable[P, Coroutine[Any, Any, R]]: ...


def operation(logic: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]) -> Operation[P, R]:
    @functools.wraps(logic)
    def method(self: Resource[Mode], /, *args: P.args, **kwargs: P.kwargs) -> Any:
        return self._mode.run(logic(self, *args, **kwargs))

    return cast("Operation[P, R]", method)


class Closable(Resource[M], ABC):
    """Closes at the end of a `with` block, or of `async with`."""

    @abstractmethod
    async def _close(self) -> None: ...

    @operation
    async def close(self) -> None:
        await self._close()

    def __enter__(self: BlockingSelf) -> BlockingSelf:
        require_mode(self, Blocking)
        return self

    def __exit__(self: "Closable[Blocking]", *failure: object) -> None:
        self.close()

    async def __aenter__(self: AsyncSelf) -> AsyncSelf:
        require_mode(self, Async)
        return self

    async def __aexit__(self: "Closable[Async]", *failure: object) -> None:
        await self.close()


class Stream(Closable[M], Generic[M, Item]):
    """Items for `for`, or `async for`. It takes from the network only as fast as it is read."""

    @abstractmethod
    async def _read(self) -> Item | None: ...

    @operation
    async def read(self) -> Item | None:
        """The next item, or None after the last."""
        return await self._read()

    def __iter__(self: "Stream[Blocking, Item]") -> Iterator[Item]:
        require_mode(self, Blocking)
        while (item := self.read()) is not None:
            yield item

    async def __aiter__(self: "Stream[Async, Item]") -> AsyncIterator[Item]:
        require_mode(self, Async)
        while (item := await self.read()) is not None:
            yield item


def require_mode(resource: Resource[M], mode: type[M]) -> None:
    if not isinstance(resource._mode, mode):
        raise TypeError("Cairn takes 'with' and 'for'; AsyncCairn takes their async forms")
