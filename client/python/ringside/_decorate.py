"""What `@span(name)` makes of each kind of function."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ringside._native import span


def decorate(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a function of the same kind whose span lasts until its body has finished."""
    kind = type(function)
    if issubclass(kind, (staticmethod, classmethod)):
        described: Any = function
        return kind(decorate(name, described.__func__))

    def call(*args: Any, **kwargs: Any) -> Any:
        with span(name):
            return function(*args, **kwargs)

    async def call_coroutine(*args: Any, **kwargs: Any) -> Any:
        with span(name):
            return await function(*args, **kwargs)

    def call_generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with span(name):
            return (yield from function(*args, **kwargs))

    async def call_async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with span(name):
            # There is no `yield from` for these, so sending and throwing are passed on by hand.
            generator = function(*args, **kwargs)
            resumed = generator.asend(None)
            while True:
                try:
                    item = await resumed
                except StopAsyncIteration:
                    return
                try:
                    resumed = generator.asend((yield item))
                except BaseException as error:
                    resumed = generator.athrow(error)

    wrapper: Callable[..., Any] = call
    if inspect.iscoroutinefunction(function):
        wrapper = call_coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = call_generator
    elif inspect.isasyncgenfunction(function):
        wrapper = call_async_generator
    return functools.wraps(function)(wrapper)
