"""Windows at a regular stride, which never look ahead."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from datamodules.errors import UserError
from datamodules.resampling import Stretch
from datamodules.samplers.timed import Cut, SignalSampler
from datamodules.windows import Windows


class WindowSampler(SignalSampler):
    of_the_data = SignalSampler.of_the_data | {"stride_s", "train_stride_s", "most_train_windows"}

    window_s: PositiveFloat
    stride_s: PositiveFloat
    train_stride_s: PositiveFloat | None  # None: `stride_s`
    first_end_s: PositiveFloat | None  # None: as early as a whole window allows
    shortest_s: PositiveFloat | None = None  # None: a whole window
    most_train_windows: PositiveInt | None = None

    @property
    def length(self) -> int:
        return self.ticks("window_s")

    @property
    def stride(self) -> int:
        return self.ticks("stride_s")

    @property
    def first_end(self) -> int:
        if self.first_end_s is None:
            return (
                min(self.length, self.ticks("shortest_s") if self.shortest_s else self.length) - 1
            )
        if (first_end := self.ticks("first_end_s")) < self.length - 1:
            raise UserError(
                f"A window of {self.window_s:g} s cannot end {self.first_end_s:g} s into a "
                "recording. Shorten sampler.window_s, or set sampler.first_end_s=null."
            )
        return first_end

    def cut(self, stretch: Stretch, values: np.ndarray, training: bool = False) -> Cut:
        step = self.ticks("train_stride_s") if training and self.train_stride_s else self.stride
        first, skipped = self.first_end, stretch.ticks.start
        ends = np.arange(
            first + max(0, -((first - skipped) // step)) * step, stretch.ticks.stop, step
        )
        time_s = (stretch.start_s + ends / stretch.rate_hz).round(6)
        if not skipped and (lacking := self.length - 1 - first) > 0:
            # From the first window's own samples alone, so that no window looks ahead.
            mirrored = np.pad(values[: first + 1], ((lacking, 0), (0, 0)), "reflect")[:lacking]
            values, ends = np.concatenate([mirrored, values]), ends + lacking
        return Cut(values, ends - skipped, ends[:1] - skipped, {"time_s": time_s})

    def for_training(
        self, train: Windows, validation: Windows, seed: int
    ) -> tuple[Windows, Windows]:
        """Thins the groups that have the most of a class, so that no one source sets the tone."""
        if not self.most_train_windows or len(train) <= self.most_train_windows:
            return train, validation
        order = np.random.default_rng(seed).permutation(len(train))
        lots = train.index.iloc[order].groupby(
            ["group", "target"] if train.classes else "group", observed=True
        )
        order = order[np.argsort(lots.cumcount().to_numpy(), kind="stable")]
        return train.take(np.sort(order[: self.most_train_windows])), validation

    def context_s(self, past_windows: int) -> float:
        return self.window_s + past_windows * self.stride_s

    def needs(self) -> str:
        span_s = self.first_end_s or min(self.window_s, self.shortest_s or self.window_s)
        rows = f"{span_s:g} s of rows with no gap longer than {self.max_gap_s:g} s"
        return f"{rows} (if the times are not seconds, set data.units.time)"

    def describe(self, past_windows: int) -> str:
        when = f"every {self.stride_s:g} s from the last {self.context_s(past_windows):g} s"
        return f"{self._resampling()} A prediction is made {when}."


COMPONENT = WindowSampler
