"""Limits on the threads and the memory that large requests use. Small requests bypass both."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from anyio import CapacityLimiter, to_thread
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from countlimits import threads

__all__ = ["MAX_SMALL_BYTES", "Scheduler", "run_in_thread"]

MAX_SMALL_BYTES = 2**16
"""The largest body that counts as small."""

MAX_SMALL_SECONDS = 0.02
MAX_RUNNING_JOBS = 4
MAX_WAITING_JOBS = 256
MAX_BUFFERED_BYTES = 2**30  # 16 of the largest bodies


async def run_in_thread[Result](job: Callable[[], Result]) -> Result:
    """Run the job on a worker thread, which starts no threads of its own."""
    with threads.limit(1):
        return await to_thread.run_sync(job)


class Scheduler:
    """The slots for slow jobs, and the count of the bytes that large transfers hold.

    A transfer holds no slot, so a stalled client delays no other.
    """

    def __init__(self) -> None:
        self._slots = CapacityLimiter(MAX_RUNNING_JOBS)
        self._buffered_bytes = 0

    async def run[Result](
        self, request: Request, job: Callable[[], Result], seconds: float
    ) -> Result:
        """Run a job of that estimated duration on a thread. A slow one first waits for a slot."""
        if seconds <= MAX_SMALL_SECONDS:
            return await run_in_thread(job)
        statistics = self._slots.statistics()
        if statistics.borrowed_tokens + statistics.tasks_waiting >= (
            MAX_RUNNING_JOBS + MAX_WAITING_JOBS
        ):
            raise _make_overload_error("Too many requests are waiting.")
        async with self._slots:
            if await request.is_disconnected():
                raise ClientDisconnect
            return await run_in_thread(job)

    @contextmanager
    def track_memory(self) -> Iterator[Callable[[int], None]]:
        """Yield a function that reserves bytes for one request until the block ends."""
        request_bytes = 0

        def reserve(byte_count: int) -> None:
            nonlocal request_bytes
            request_bytes += byte_count
            self._buffered_bytes += byte_count
            if self._buffered_bytes > MAX_BUFFERED_BYTES and request_bytes > MAX_SMALL_BYTES:
                raise _make_overload_error("Too many large transfers are in progress.")

        try:
            yield reserve
        finally:
            self._buffered_bytes -= request_bytes


def _make_overload_error(message: str) -> HTTPException:
    return HTTPException(503, message, {"Retry-After": "5"})
