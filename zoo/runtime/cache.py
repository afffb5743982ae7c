"""What the trials of a sweep share: a folder of files, each named by a hash of all that made it.

It holds arrays, never code. An entry appears whole or not at all, one job makes it while the others
wait, and the least recently used ones make room. It ends with a checksum; if that is wrong, it is
made again.
"""

import contextlib
import functools
import hashlib
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np
import safetensors.numpy
from pydantic import NonNegativeFloat

import datamodules
from datamodules.settings import Settings

Arrays = Mapping[str, np.ndarray]

_ENTRY, _PARTIAL = ".entry", ".partial"
_CHECKSUM_BYTES, _BYTES_AT_ONCE = 4, 2**20


class Cache(Settings):
    """The `cache` section of the config. Without a folder, nothing is kept."""

    dir: str | None = None
    max_gb: NonNegativeFloat = 0

    def arrays(self, key: Callable[[], str], compute: Callable[[], Arrays]) -> Arrays:
        if not self.dir:
            return compute()
        with self._locked(key()) as path:
            if file := _open_sound(path):
                with file:
                    return safetensors.numpy.load(file.read(path.stat().st_size - _CHECKSUM_BYTES))
            arrays = compute()
            content = safetensors.numpy.save(
                {k: np.ascontiguousarray(v) for k, v in arrays.items()}
            )
            self._store(path, len(content), [content])
            return arrays

    def file(self, key: Callable[[], str], size: int, blocks: Iterable[Any]) -> IO[bytes] | None:
        """An open entry, written from `blocks` if it is new. None: it cannot be kept."""
        if not self.dir or size > self.max_gb * 1e9:
            return None
        with self._locked(key()) as path:
            if file := _open_sound(path):
                return file
            return path.open("rb") if self._store(path, size, blocks) else None

    @contextlib.contextmanager
    def _locked(self, key: str) -> Iterator[Path]:
        path = Path(str(self.dir)).expanduser() / f"{key}{_ENTRY}"
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock")):
            yield path

    def _store(self, path: Path, size: int, blocks: Iterable[Any]) -> bool:
        """Says whether it was kept. A full cache, or a full disk, costs time and nothing else."""
        partial, checksum = path.with_suffix(_PARTIAL), zlib.crc32(path.name.encode())
        try:
            with filelock.FileLock(path.with_name("room.lock")):
                partial.unlink(missing_ok=True)
                path.unlink(missing_ok=True)
                if not self._make_room(path.parent, size + _CHECKSUM_BYTES):
                    return False
                with partial.open("wb") as file:
                    file.truncate(size)  # so that other jobs count it at once
            with partial.open("r+b") as file:
                for block in blocks:
                    file.write(block)
                    checksum = zlib.crc32(block, checksum)
                file.write(checksum.to_bytes(_CHECKSUM_BYTES))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError:
            return False
        finally:
            partial.unlink(missing_ok=True)
        return True

    def _make_room(self, folder: Path, size: int) -> bool:
        files = {}
        for path in (path for path in folder.iterdir() if path.suffix in (_ENTRY, _PARTIAL)):
            with contextlib.suppress(FileNotFoundError):
                files[path] = path.stat()
        room = self.max_gb * 1e9 - sum(stat.st_size for stat in files.values())
        for path in sorted(files, key=lambda path: files[path].st_mtime):
            if size > self.max_gb * 1e9 or size <= room:
                break
            # What another job is writing stays. What it has open, it can go on reading.
            lock = filelock.FileLock(path.with_suffix(".lock"), blocking=False)
            with contextlib.suppress(filelock.Timeout), lock:
                path.unlink(missing_ok=True)
                room += files[path].st_size
        return size <= room


def _open_sound(path: Path) -> IO[bytes] | None:
    """None: the entry is missing or damaged. The checksum covers its name too."""
    with contextlib.suppress(OSError):
        checksum, size = zlib.crc32(path.name.encode()), path.stat().st_size - _CHECKSUM_BYTES
        with path.open("rb") as file:
            for start in range(0, size, _BYTES_AT_ONCE):
                checksum = zlib.crc32(file.read(min(_BYTES_AT_ONCE, size - start)), checksum)
            if file.read() != checksum.to_bytes(_CHECKSUM_BYTES):
                return None
        os.utime(path)
        return path.open("rb")
    return None


def digest(*parts: object) -> str:
    """Of arrays by their bytes, and of anything else by its `repr`; and of roadzoo's own code."""
    found = hashlib.sha256(_code())
    for part in parts:
        if isinstance(part, np.ndarray):
            found.update(repr((part.dtype, part.shape)).encode())
            found.update(np.ascontiguousarray(part).data)
        else:
            found.update(f"{part!r}\n".encode())
    return found.hexdigest()


@functools.cache
def _code() -> bytes:
    folders = Path(__file__).parents[1], Path(datamodules.__file__).parent
    sources = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
