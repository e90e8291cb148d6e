"""Runs tasks on threads or on a Dask cluster.

Every thread pool lives for one call, so that a process can fork safely between calls.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from time import perf_counter
from typing import Any

from countlimits import threads
from countlimits._core.optional_dependencies import import_optional

__all__ = ["connect_client", "map_ordered", "run_blocks"]

_MIN_SECONDS_FOR_THREADS = 1e-3  # starting a pool takes a tenth of this
_MAX_MAP_THREADS = 4  # each holds a result in memory; further cores go to the tasks' own threads


def run_blocks(process_block: Callable[[int, int], None], size: int, block_size: int) -> None:
    """Call `process_block(start, stop)` over range(size), on threads once that will save time."""
    start_time = perf_counter()
    ranges = ((start, min(start + block_size, size)) for start in range(0, size, block_size))
    for start, stop in ranges:
        process_block(start, stop)
        remaining_seconds = (perf_counter() - start_time) * (size - stop) / stop
        if remaining_seconds > _MIN_SECONDS_FOR_THREADS and threads.count() > 1:
            _run_blocks_on_threads(process_block, deque(ranges))
            return


def _run_blocks_on_threads(
    process_block: Callable[[int, int], None], ranges: deque[tuple[int, int]]
) -> None:
    """The calling thread takes blocks too, so it handles Ctrl-C after at most one of them."""
    from concurrent.futures import ThreadPoolExecutor

    def drain_queue() -> None:
        try:
            while True:
                try:
                    start, stop = ranges.popleft()
                except IndexError:
                    return
                process_block(start, stop)
        finally:
            ranges.clear()  # After an exception, the other threads stop at their next block.

    worker_count = threads.count() - 1
    with ThreadPoolExecutor(worker_count) as pool:
        futures = [pool.submit(drain_queue) for _ in range(worker_count)]
        drain_queue()
        for future in futures:
            future.result()


def map_ordered[Item, Result](
    task: Callable[[Item], Result], items: Iterable[Item], client: Any = None
) -> Generator[Result]:
    """Yield `map(task, items)`, computed in parallel with only a few results held at a time."""
    if client is not None:
        prefetch_count = 2 * max(sum(client.nthreads().values()), 2)
        submit = partial(client.submit, _run_with_thread_limit, 1, task, pure=False)
        yield from _iterate_results(submit, items, prefetch_count)
        return
    items = iter(items)
    first_items = list(islice(items, 2))
    worker_count = min(threads.count(), _MAX_MAP_THREADS)
    if worker_count == 1 or len(first_items) < 2:
        yield from map(task, chain(first_items, items))
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(worker_count)
    try:
        limited_task = partial(_run_with_thread_limit, threads.count() // worker_count, task)
        submit = partial(pool.submit, limited_task)
        yield from _iterate_results(submit, chain(first_items, items), worker_count + 1)
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for a slow task.
        raise
    pool.shutdown()


def _run_with_thread_limit(thread_count: int, task: Callable[[Any], Any], item: Any) -> Any:
    with threads.limit(thread_count):
        return task(item)


def _iterate_results[Item](
    submit: Callable[[Item], Any], items: Iterable[Item], prefetch_count: int
) -> Iterator[Any]:
    futures: deque[Any] = deque()
    try:
        for item in items:
            futures.append(submit(item))
            if len(futures) > prefetch_count:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        for future in futures:
            future.cancel()


@contextmanager
def connect_client(client: Any) -> Iterator[Any]:
    """Yield `client`, or a temporary Dask client if it is a scheduler's address."""
    if isinstance(client, str):
        distributed = import_optional("distributed", "dask")
        distributed.comm.get_address_host(client)  # Client takes a minute to reject a bad scheme.
        with distributed.Client(client, set_as_default=False) as temporary_client:
            yield temporary_client
    else:
        yield client
