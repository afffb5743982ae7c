"""The file in which a search's workers record their trials: Optuna's, with a checksum a line."""

import json
import os
import shutil
import zlib
from itertools import takewhile
from pathlib import Path
from typing import Any

from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

_CHECKSUM = "crc32"


class Journal(JournalFileBackend):
    def __init__(self, path: Path) -> None:
        self.path, self.file_lock = path, JournalFileOpenLock(str(path), grace_period=10)
        super().__init__(str(path), self.file_lock)

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        super().append_logs([log | {_CHECKSUM: _checksum(log)} for log in logs])

    def repair(self) -> Path | None:
        """Cut the file before its first damaged line. Returns a copy of it, if there was one."""
        self.file_lock.acquire()
        try:
            with self.path.open("rb") as file:
                sound = sum(map(len, takewhile(_is_sound, file)))
            if sound == self.path.stat().st_size:
                return None
            copy = shutil.copyfile(self.path, self.path.with_suffix(".damaged"))
            os.truncate(self.path, sound)
            return copy
        finally:
            self.file_lock.release()


def _is_sound(line: bytes) -> bool:
    try:
        log = json.loads(line)
        recorded = log.pop(_CHECKSUM, None)  # 0.2.0 wrote none
    except AttributeError, TypeError, ValueError:
        return False
    return line.endswith(b"\n") and "op_code" in log and recorded in (None, _checksum(log))


def _checksum(log: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(log).encode())
