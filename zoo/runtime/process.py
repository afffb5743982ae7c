"""The whole process: the command changes its settings, and a library call never does."""

import atexit
import ctypes
import functools
import gc
import io
import logging
import os
import platform
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_HEAP_BLOCK_BYTES = 2**25  # the largest that glibc will take from the heap
_SMALL_BLOCK_BYTES, _RESERVED_BYTES = 120_000, 2**26


@functools.cache
def prepare_process() -> None:
    # Importing torch makes a million objects that stay. By default, Python searches them for
    # garbage again and again, and once more at the end: a third of a short command's time.
    gc.set_threshold(100_000, 20, 100)
    # Triton, which comes with torch for CUDA, would report its uncollected objects as leaks.
    atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())
    if "OMP_WAIT_POLICY" not in os.environ:
        # An idle OpenMP thread spins for milliseconds, and on a busy machine it takes the core
        # from the thread that it waits for. A short spin still bridges torch's operations.
        os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    # Matplotlib announces its font cache, and the Hub asks for a token that nothing here needs.
    for library in ("matplotlib", "huggingface_hub.utils._http"):
        logging.getLogger(library).setLevel(logging.ERROR)
    logging.raiseExceptions = False  # Hydra prints by logging, which would report a closed pipe
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, a pipe would get a local code page, which cannot hold every name.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    if platform.libc_ver()[0] == "glibc":
        # By default glibc hands each freed feature map back to the kernel, and faulting the pages
        # in again takes longer than the convolution that fills them.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _HEAP_BLOCK_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)


def is_command() -> bool:
    """Whether this process is roadzoo's own, and not a user's program."""
    return bool(prepare_process.cache_info().currsize)


@contextmanager
def left_alone() -> Iterator[None]:
    """Puts back what training changes: random states, torch's settings and the environment."""
    with ExitStack() as stack:
        stack.enter_context(environment({}))

        import numpy as np
        import torch

        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        stack.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        stack.callback(
            torch.use_deterministic_algorithms,
            torch.are_deterministic_algorithms_enabled(),
            warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
        )
        yield


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets these variables, and afterwards undoes every change to the environment."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            if not name.startswith("KMP_"):  # scikit-learn sets these on import, and needs them
                del os.environ[name]
        os.environ.update(before)


@contextmanager
def quiet_loggers(*names: str, level: int = logging.ERROR) -> Iterator[None]:
    with ExitStack() as stack:
        for logger in map(logging.getLogger, names):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(level)
        yield


def reserve_heap() -> object:
    """While the result is kept, batch after batch can reuse the same pages of memory.

    For a user's program, whose allocator must keep its settings. glibc gives memory back to the
    kernel only from the top of its heap, so this frees many blocks below one that stays.
    """
    import numpy as np

    count = _RESERVED_BYTES // _SMALL_BLOCK_BYTES
    blocks = [np.empty(_SMALL_BLOCK_BYTES, np.uint8) for _ in range(count)]
    return max(blocks, key=lambda block: block.ctypes.data)


@contextmanager
def without(package: str) -> Iterator[None]:
    """For importing a library that would also import a slow `package`, if it found it.

    Only in the command's process: a user's program may want those parts of the library.
    """
    hidden = is_command() and package not in sys.modules
    if hidden:
        sys.modules[package] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hidden:
            del sys.modules[package]
