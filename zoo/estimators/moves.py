"""How far fine-tuning moves a model: each way is tried on held-out windows, and one is chosen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from datamodules import holdout
from datamodules.windows import Windows
from zoo.estimators import Estimator
from zoo.estimators.continued import Continued
from zoo.estimators.corrected import Corrector
from zoo.estimators.neural import Neural
from zoo.estimators.stacked import Stacked
from zoo.runtime.context import Context

if TYPE_CHECKING:
    from zoo.training.settings import TrainingPlan

Move = Literal["none", "threshold", "head", "blocks"]
NONE, THRESHOLD, HEAD, BLOCKS = get_args(Move)
_THRESHOLD_PULL = 0.01
_FEWEST_FOR_AN_ERROR = 5  # units, to tell a gain from chance


@dataclass(frozen=True)
class Tried:
    """One move. Its scores are of the last windows: all of them, or those for validation."""

    move: Move
    pull: float | None
    each: list[np.ndarray]  # the held-out scores of each member
    finish: list[Callable[[], Estimator]]  # each makes a member, from all the windows

    def __str__(self) -> str:
        return self.move if self.pull is None else f"{self.move}, with a pull of {self.pull:g}"


class Moves:
    """Of a model's members, which are the bases of its stack, or the model itself.

    Args:
        carry: (the model's outputs, outputs) 1 where they mean the same.
    """

    def __init__(
        self,
        model: Estimator,
        train: Windows,
        validation: Windows,
        carry: np.ndarray,
        context: Context,
    ) -> None:
        self.model, self.train, self.validation, self.context = model, train, validation, context
        self.windows = train.join(validation)
        self.same_outputs = np.array_equal(carry, np.eye(len(carry)))
        self.members = list(model.bases) if isinstance(model, Stacked) else [model]
        windows, several = self.windows, self.windows.index["group"].nunique() > 1
        present = np.unique(windows.target) if windows.classes else np.empty(0, int)
        new = ~carry[:, present].any(axis=0)
        self.folds, self.units = holdout.inner_folds(windows, present[new] if several else present)
        # A class of one fold alone cannot be validated, and would be learned as its source's look.
        lone = [c for c in present[~new] if len(set(self.folds[windows.target == c])) < 2]
        usable = ~np.isin(windows.target, lone)
        self.correctors = [Corrector(m, windows, usable, carry, context.seed) for m in self.members]

    @property
    def validation_suffices(self) -> bool:
        """Whether the validation windows alone have every class, and stand apart as folds do."""
        groups = [set(part.index["group"]) for part in (self.train, self.validation)]
        apart = self.units != holdout.GROUPS or not groups[0] & groups[1]
        return apart and len(set(self.validation.target)) >= self.validation.classes

    def staying(self) -> Tried:
        kept = [partial(self.members.__getitem__, n) for n in range(len(self.members))]
        return Tried(NONE, None, [corrector.scores for corrector in self.correctors], list(kept))

    def threshold(self) -> Tried:
        return replace(self._corrected(_THRESHOLD_PULL, False), move=THRESHOLD, pull=None)

    def head(self, pull: float) -> Tried:
        return self._corrected(pull, True)

    def blocks(self, plan: "TrainingPlan", pulls: Sequence[float], rest: Tried) -> Iterator[Tried]:
        """The networks train on, and are then pulled back. Other members move as in `rest`."""
        networks = {
            number: Continued(member, plan, self.same_outputs)
            for number, member in enumerate(self.members)
            if isinstance(member, Neural)
        }
        # A network would forget a class of which it saw no example.
        if not networks or len(set(self.train.target)) < self.train.classes:
            return
        contexts = {n: self.context.child(f"blocks{n}", n == min(networks)) for n in networks}
        for number, network in networks.items():
            network.fit(self.train, self.validation, replace(contexts[number], final=False))
        trained = {number: network.weights() for number, network in networks.items()}

        def finished(number: int, pull: float) -> Estimator:
            network = networks[number]  # it goes on from its checkpoint
            network.fit(self.train, self.validation, replace(contexts[number], use_all_groups=True))
            network.pull_back(network.weights(), pull)
            return network

        for pull in pulls if self.same_outputs else [0]:
            each, finish = [scores[-len(self.validation) :] for scores in rest.each], [*rest.finish]
            for number, network in networks.items():
                network.pull_back(trained[number], pull)
                each[number] = network.predict(self.validation)
                finish[number] = partial(finished, number, pull)
            yield Tried(BLOCKS, pull, each, finish)

    def scored(self, tried: Tried) -> Windows:
        return self.windows if len(tried.each[0]) == len(self.windows) else self.validation

    def scores(self, tried: Tried) -> np.ndarray:
        """Of the whole model."""
        if not isinstance(self.model, Stacked):
            return tried.each[0]
        stack = self.model.around(self.members, self.same_outputs)
        return stack.combined(tried.each, self.scored(tried))

    def errors(self, tried: Tried) -> np.ndarray:
        """The weighted squared error of each scored window."""
        errors = self.scored(tried).squared_errors(self.scores(tried))
        return np.asarray(errors * self.windows.weights[-len(errors) :])

    def better(self, present: Tried | None, others: Sequence[Tried]) -> Tried | None:
        """Of the `others` that clearly beat `present`, the first that the best does not."""
        gaining = [tried for tried in others if not present or self._beats(tried, present)]
        best = min(gaining, key=lambda tried: self.errors(tried).sum(), default=None)
        return next((t for t in gaining if best and not self._beats(best, t)), present)

    def _beats(self, tried: Tried, rival: Tried) -> bool:
        """Whether it lowers the error by more than the standard error of that gain."""
        errors = self.errors(tried)
        units = holdout.largest_units(self.scored(tried), _FEWEST_FOR_AN_ERROR)
        gains = np.bincount(units.numbers, self.errors(rival)[-len(errors) :] - errors)
        return bool(len(gains) > 1 and gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))

    def finished(self, tried: Tried) -> Estimator:
        members = [finish() for finish in tried.finish]
        if isinstance(self.model, Stacked):
            return self.model.around(members, self.same_outputs)
        return members[0]

    def _corrected(self, pull: float, by_features: bool) -> Tried:
        each = [c.out_of_fold(self.folds, pull, by_features) for c in self.correctors]
        finish = [partial(corrector.fitted, pull, by_features) for corrector in self.correctors]
        return Tried(HEAD, pull, each, list(finish))
