"""The network of a trained roadzoo model, trained further. It is saved as any other network."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

from datamodules.errors import UserError
from datamodules.samplers import Sampler
from datamodules.settings import Settings
from datamodules.windows import Windows
from zoo.estimators import Estimator, model_section
from zoo.estimators.neural import Neural
from zoo.tasks import Task


class Start(Settings):
    source: str


class Trained(Protocol):
    """The model that `model.source` names, which the caller has opened."""

    sampler: Sampler
    task: Task
    estimator: Estimator
    simulated: bool


class Finetune(Neural):
    source: Trained
    earlier: Neural
    same_task: bool

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        from zoo.training.settings import TrainingPlan

        Start.check(model_section(config), "model")
        source: Trained = config["source"]
        earlier = next((part for part in source.estimator.walk() if isinstance(part, Neural)), None)
        if earlier is None or not earlier.gives_scores:
            raise UserError("model.source has no network to fine-tune. Train such a model anew.")
        if source.sampler.kind != config["sampler"]["kind"] or not source.sampler.over_time:
            raise UserError(f"A network for {source.task.kind} cannot be fine-tuned for this task.")
        estimator = cls(earlier.settings.plain(), earlier.encoder.section())
        estimator.plan, estimator.source, estimator.earlier = (
            TrainingPlan.from_config(config),
            source,
            earlier,
        )
        estimator.same_task = source.task.kind == config["task"]["kind"]
        return estimator

    def adapt(self, sampler: Sampler) -> Sampler:
        """The network needs its own channels, rate and length."""
        spans = {"window_s", "before_s", "after_s", "rate_hz", "gravity", "trained_on"}
        channels = {channel.name for channel in self.source.sampler.measured.channels}
        chosen = getattr(sampler, "channels", None)
        if dropped := sorted(channels & {*sampler.exclude} | channels - {*(chosen or channels)}):
            raise UserError(
                f"model.source reads {', '.join(dropped)}, and fine-tuning keeps its channels. "
                "Leave sampler.exclude and sampler.channels as they were, or train a new model."
            )
        inherited = self.source.sampler.model_dump(include=spans)
        return sampler.model_copy(update={**inherited, "signals": self.source.sampler.fitted})

    def _start(self, train: Windows) -> None:
        """Scales and codes stay as they are. Other classes get a new last layer."""
        state, earlier = self.network.state_dict(), self.earlier.network
        names = getattr(train.index["target"].dtype, "categories", ())[: train.classes]
        same = self.same_task and tuple(names) == getattr(self.source.task, "names", ())
        last = {
            id(parameter) for layer in earlier.last_layers() for parameter in layer.parameters()
        }
        kept = earlier.state_dict(keep_vars=True).items()
        self.network.load_state_dict(state | {k: v for k, v in kept if same or id(v) not in last})
        self.network.objective.start([] if same else self.network.last_layers(), train)
        self.notes = {"fine_tuned": "simulated" if self.source.simulated else "real"}


COMPONENT = Finetune
