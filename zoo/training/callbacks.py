"""The callbacks with which `roadzoo train` shows, stops, saves and resumes a training."""

import copy
import io
import math
import signal
import threading
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from zoo.runtime.context import Context
from zoo.runtime.devices import seed_torch
from zoo.runtime.writing import replacing


class Patience(EarlyStopping):
    """Lightning's early stopping, which also holds when a run that had stopped is resumed."""

    def __init__(self, patience: int) -> None:
        super().__init__("validation_loss", patience=patience, check_on_train_epoch_end=True)

    def on_train_start(self, trainer: lightning.Trainer, module: Any) -> None:
        trainer.should_stop |= self.wait_count >= self.patience


class LastEpoch(ModelCheckpoint):
    """Keeps the latest epoch in one file. As a class of its own, it can stand beside a user's."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            path.parent, path.stem, save_on_train_epoch_end=True, enable_version_counter=False
        )


class Epochs(lightning.Callback):
    """Seeds each epoch, shows its losses, and keeps the best weights, in checkpoints too."""

    _advance: Callable[[int], None]

    def __init__(self, context: Context, stack: ExitStack) -> None:
        self.context, self.stack = context, stack
        self.history: dict[str, list[float]] = {"training": [], "validation": []}
        self.best: dict[str, torch.Tensor] = {}

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history, self.best = state_dict["history"], state_dict["best"]

    def on_train_start(self, trainer: lightning.Trainer, module: Any) -> None:
        if trainer.current_epoch:
            self.context.progress.say(f"Resuming after epoch {trainer.current_epoch}.")
        steps = int(trainer.estimated_stepping_batches) - trainer.global_step
        self._advance = self.stack.enter_context(self.context.progress.bar("Training", steps))

    def on_train_epoch_start(self, trainer: lightning.Trainer, module: Any) -> None:
        # Dropout follows from the seed and the epoch, so a resumed run draws the same masks.
        seed = self.context.seed * 10_007 + trainer.current_epoch + 1_000_003 * trainer.global_rank
        seed_torch(seed, module.device)

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self._advance(1)

    def on_train_epoch_end(self, trainer: lightning.Trainer, module: Any) -> None:
        """Without validation, the latest weights count as the best."""
        module.on_train_epoch_end()  # Lightning calls it only after its callbacks
        logged = trainer.callback_metrics
        losses = {p: float(logged[f"{p}_loss"]) for p in self.history if f"{p}_loss" in logged}
        if losses.get("validation", 0) < min(self.history["validation"], default=math.inf):
            self.best = copy.deepcopy(module.network.trained.state_dict())
        for part, loss in losses.items():
            self.history[part].append(loss)
        shown = ", ".join(f"{part} {loss:.5f}" for part, loss in losses.items())
        name = module.network.objective.name
        self.context.progress.say(f"Epoch {trainer.current_epoch + 1}: {name} in {shown}")
        if self.context.report and "validation" in losses:
            self.context.report(trainer.current_epoch, losses["validation"])


class KeepSigterm(lightning.Callback):
    """SIGTERM may simply end the process, since each checkpoint is whole.

    Lightning's handler would exit with 0, and between processes it broadcasts out of turn, which
    can hang them.
    """

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, *_: Any, **__: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self.handler or signal.SIG_DFL)


class WholeFiles(TorchCheckpointIO):
    """Lightning's own saving is not atomic when the temporary folder is on another disk."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        content = io.BytesIO()
        torch.save(checkpoint, content)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(path)) as partial:
            partial.write_bytes(content.getbuffer())


def is_whole(checkpoint: Path) -> bool:
    """A checkpoint is a zip file with a checksum of each part, which `torch.load` does not test."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except Exception:  # damage in the zip's own index raises errors of many kinds
        return False
