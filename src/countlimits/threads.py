"""The number of threads that a large call may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

__all__ = ["count", "limit"]

_thread_limit: ContextVar[int | None] = ContextVar("countlimits_threads", default=None)


def count() -> int:
    """Return the number of threads that a call may use.

    Returns
    -------
    int
        The cores available to this process, capped by `limit` or else by the environment variable
        COUNTLIMITS_THREADS.

    Examples
    --------
    >>> count() >= 1
    True
    """
    core_count = os.process_cpu_count() or 1
    maximum = _thread_limit.get()
    if maximum is None and (setting := os.environ.get("COUNTLIMITS_THREADS")):
        value = int(setting) if setting.isdecimal() else setting
        maximum = _validate_thread_count("COUNTLIMITS_THREADS", value)
    return min(core_count, maximum or core_count)


@contextmanager
def limit(threads: int) -> Iterator[None]:
    """Limit the number of threads inside a `with` block.

    Parameters
    ----------
    threads : int
        The maximum, from 1 up.

    Yields
    ------
    None
        The limit holds in the current context until the block ends.

    Examples
    --------
    >>> with limit(1):
    ...     count()
    1
    """
    token = _thread_limit.set(_validate_thread_count("threads", threads))
    try:
        yield
    finally:
        _thread_limit.reset(token)


def _validate_thread_count(name: str, value: object) -> int:
    if not isinstance(value, int) or value < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, but it is {value!r}.")
    return value
