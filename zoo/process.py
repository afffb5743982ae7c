"""Settings of the whole process. The command makes them; `import zoo` never does."""

import ctypes
import logging
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def prepare_process() -> None:
    # Matplotlib announces its font cache, and the Hub asks for a token that nothing here needs.
    for library in ("matplotlib", "huggingface_hub.utils._http"):
        logging.getLogger(library).setLevel(logging.ERROR)
    if platform.libc_ver()[0] == "glibc":
        # By default glibc hands each freed feature map back to the kernel, and faulting the pages
        # in again takes longer than the convolution that fills them.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)
