"""A whole trained model, adapted to new data only as far as validation shows to pay."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat

from datamodules.errors import UserError
from datamodules.holdout import GROUPS
from datamodules.settings import Settings
from datamodules.windows import InputSpec, Windows
from zoo.estimators import Estimator, Node, Trained, load_estimator, model_section
from zoo.estimators.continued import Continued
from zoo.estimators.moves import BLOCKS, HEAD, NONE, THRESHOLD, Move, Moves, Tried
from zoo.estimators.neural import Neural
from zoo.runtime.context import Context
from zoo.runtime.devices import Choice
from zoo.tasks import Task, build_task

if TYPE_CHECKING:
    from zoo.training.settings import TrainingPlan

_INNER = "tuned"
_DONE = {
    NONE: "It stayed as it was",
    THRESHOLD: "Only its threshold and calibration were moved",
    HEAD: "Its scores were corrected from its own features",
    BLOCKS: "Its networks were trained further",
}


class FinetuneSettings(Settings):
    source: str
    moves: tuple[Move, ...] = Field(min_length=1)
    head_pulls: tuple[PositiveFloat, ...] = Field(min_length=1)
    block_pulls: tuple[Annotated[float, Field(ge=0, lt=1)], ...] = Field(min_length=1)


class Outcome(Settings):
    """What fine-tuning did, for the manifest."""

    start: Literal["real", "simulated"]  # the data of the starting model
    move: Move
    pull: float | None
    validated_over: str
    absent: tuple[str, ...]  # channels of the starting model that the data lacked


class Finetune(Estimator):
    settings: FinetuneSettings
    source: Trained
    plan: "TrainingPlan"
    outcome: Outcome
    same_target: bool  # whether the starting model answers the same question
    losses: dict[str, float]  # of each move that was tried, on the validation windows

    def __init__(self, inner: Estimator) -> None:
        self.inner = inner

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        from zoo.training.settings import TrainingPlan

        settings = FinetuneSettings.check(model_section(config), "model")
        source: Trained = config["source"]
        inner = source.estimator
        estimator = cls(inner.inner if isinstance(inner, Finetune) else inner)
        estimator.settings, estimator.source = settings, source
        estimator.plan = TrainingPlan.from_config(config)
        estimator.same_target = build_task(config["task"]).has_target_of(source.task)
        return estimator

    def fit(self, train: Windows, validation: Windows, context: Context) -> np.ndarray:
        asked = self.settings.moves
        with context.progress.bar("Trying corrections"):
            moves = Moves(self.inner, train, validation, self._carry(train), context)
            staying = [moves.staying()] if moves.same_outputs else []
            corrected = [moves.threshold()] if THRESHOLD in asked and moves.same_outputs else []
            pulls = sorted(self.settings.head_pulls, reverse=True)  # the least move first
            corrected += map(moves.head, pulls if HEAD in asked else ())
        chosen = moves.better(staying[0] if staying and NONE in asked else None, corrected)
        rest = chosen or next(iter(staying), None) or moves.head(pulls[-1])
        trained: list[Tried] = []
        if BLOCKS in asked and (moves.validation_suffices or not chosen):
            trained += moves.blocks(
                self.plan, sorted(self.settings.block_pulls, reverse=True), rest
            )
        if not (chosen := moves.better(chosen, trained)):
            raise UserError(
                f"model.moves=[{','.join(asked)}] cannot adapt this model to this data. Add head."
            )
        self.losses = {
            str(tried): float(moves.errors(tried)[-len(validation) :].mean())
            for tried in (*staying, *corrected, *trained)
        }
        self.inner = moves.finished(chosen)
        self.outcome = Outcome(
            start="simulated" if self.source.simulated else "real",
            move=chosen.move,
            pull=chosen.pull,
            validated_over=moves.units,
            absent=tuple(channel.name for channel in train.signals.channels if channel.absent),
        )
        self._held_out = moves.scores(chosen), moves.scored(chosen)
        return self._held_out[0][-len(validation) :]

    def first_network(self, train: Windows) -> Neural:
        """For a Trainer of the user's own: the starting model's first network, to train on."""
        networks = (part for part in self.inner.walk() if isinstance(part, Neural))
        if (earlier := next(networks, None)) is None or not earlier.gives_scores:
            raise UserError("model.source has no network. Fine-tune it with zoo.train.")
        carry = self._carry(train)
        network = Continued(earlier, self.plan, np.array_equal(carry, np.eye(len(carry))))
        network.notes = {"fine_tuned": "simulated" if self.source.simulated else "real"}
        return network

    def _carry(self, train: Windows) -> np.ndarray:
        """(the starting model's outputs, outputs): 1 where both mean the same."""
        earlier, now = self.source.task.outputs, train.outputs
        return np.array([[self.same_target and a == b for b in now] for a in earlier], float)

    @property
    def keeps_calibration(self) -> bool:
        same_input = not {*self.outcome.absent} - {
            channel.name for channel in self.source.sampler.fitted.channels if channel.absent
        }
        return self.outcome.move == NONE and same_input

    def calibrated(
        self, task: Task, scores: np.ndarray, train: Windows, validation: Windows
    ) -> Task:
        moved = None if self.keeps_calibration else self._held_out
        return task.recalibrated(moved, train, validation)

    @property
    def starting_model(self) -> Trained | None:
        return self.source if self.same_target else None

    @property
    def name(self) -> str:
        return "finetune"

    @property
    def children(self) -> Sequence[Estimator]:
        return [self.inner]

    @property
    def device(self) -> str:
        return self.inner.device

    def training_device(self) -> Choice | None:
        networks = any(isinstance(part, Neural) for part in self.walk())
        return self.plan.choice if networks and BLOCKS in self.settings.moves else None

    @property
    def fine_tuned(self) -> bool:
        return True

    @property
    def past_windows(self) -> int:
        return self.inner.past_windows

    def predict(self, windows: Windows) -> np.ndarray:
        return self.inner.predict(windows)

    def embed(self, windows: Windows) -> np.ndarray:
        return self.inner.embed(windows)

    def follower(self) -> Callable[[Windows, bool], np.ndarray]:
        return self.inner.follower()

    def save(self, folder: Path) -> Node:
        (folder / _INNER).mkdir()
        inner = self.inner.save(folder / _INNER)
        return Node(kind="finetune", params=self.outcome.plain(), children=(inner,))

    @classmethod
    def load(cls, node: Node, folder: Path, signals: InputSpec, device: str) -> Self:
        estimator = cls(load_estimator(node.children[0], folder / _INNER, signals, device))
        estimator.outcome = Outcome.check(node.params, "finetune")
        return estimator

    def describe(self) -> str:
        return f"{self.inner.describe()} {' '.join(self.remarks())}"

    def remarks(self) -> list[str]:
        outcome = self.outcome
        found = [
            f"It was fine-tuned from a roadzoo model of {outcome.start} data. "
            f"{_DONE[outcome.move]}, as validation over {outcome.validated_over} chose."
        ]
        if outcome.validated_over != GROUPS:
            found.append(
                "The groups were too few to validate over, so it may suit only those seen."
            )
        if outcome.absent:
            found.append(f"The data has no {', '.join(outcome.absent)}, so it does without.")
        return found


COMPONENT = Finetune
