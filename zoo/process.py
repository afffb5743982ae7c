"""The whole process: the command changes its settings, and `import zoo` never does."""

import atexit
import ctypes
import functools
import gc
import logging
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_HEAP_BLOCK_BYTES = 2**25  # the largest that glibc will take from the heap


@functools.cache
def prepare_process() -> None:
    # Importing torch makes a million objects that stay. By default, Python searches them for
    # garbage again and again, and once more at the end: a third of a short command's time.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)
    # Matplotlib announces its font cache, and the Hub asks for a token that nothing here needs.
    for library in ("matplotlib", "huggingface_hub.utils._http"):
        logging.getLogger(library).setLevel(logging.ERROR)
    if platform.libc_ver()[0] == "glibc":
        # By default glibc hands each freed feature map back to the kernel, and faulting the pages
        # in again takes longer than the convolution that fills them.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _HEAP_BLOCK_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)


@functools.cache
def reuse_heap() -> None:
    """For a user's program: once glibc has freed a large block, it keeps twice as much at hand.

    The block is never touched, so it costs nothing. See M_MMAP_THRESHOLD in mallopt(3).
    """
    bytes(_HEAP_BLOCK_BYTES - 2**16)


@contextmanager
def without(package: str) -> Iterator[None]:
    """For importing a library that would also import a slow `package`, if it found it.

    Only in the command's process: a user's program may want those parts of the library.
    """
    hidden = prepare_process.cache_info().currsize and package not in sys.modules
    if hidden:
        sys.modules[package] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hidden:
            del sys.modules[package]
