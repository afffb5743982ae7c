"""Reading the next files while the last is being worked on."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

_MOST_THREADS, _MOST_BYTES = 4, 2**24


def prefetched[T, R](
    read: Callable[[T], R], items: Sequence[T], size: Callable[[T], float]
) -> Iterator[R]:
    """Like `map`, errors included. Little is in hand at once, and a large item is alone."""
    threads = min(pa.cpu_count(), _MOST_THREADS, len(items))
    pending: deque[tuple[Future[R], float]] = deque()
    with ThreadPoolExecutor(threads or 1) as pool:
        for item in items:
            item_bytes = size(item) if threads > 1 else _MOST_BYTES
            while pending and (
                len(pending) > 2 * threads or item_bytes + sum(n for _, n in pending) > _MOST_BYTES
            ):
                yield pending.popleft()[0].result()
            if item_bytes >= _MOST_BYTES:
                yield read(item)
            else:
                pending.append((pool.submit(read, item), item_bytes))
        while pending:
            yield pending.popleft()[0].result()
