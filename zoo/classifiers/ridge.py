"""Ridge regression, on one-hot targets for classes.

Leaving one sample out chooses its penalty; for windows that overlap, validation does.
"""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from pydantic import Field, PositiveFloat

from datamodules.settings import Component
from zoo.classifiers import FeatureModel, Labelled
from zoo.runtime.context import Context

_FILE = "ridge.safetensors"
_CLIP = 8.0  # standard deviations: one wild feature must not decide a window
_SHARPNESS = torch.logspace(0, 1.7, 18, dtype=torch.float64)


class RidgeSettings(Component):
    penalties: tuple[PositiveFloat, ...] = Field(min_length=1)
    max_rows: int = Field(ge=10)
    refit: bool


class Ridge(FeatureModel):
    schema = RidgeSettings
    settings: RidgeSettings
    needs_validation = False
    classes: int
    arrays: dict[str, torch.Tensor]  # centre, spread, weights, offsets

    def fit(self, train: Labelled, validation: Labelled, context: Context) -> np.ndarray:
        self._penalties, windows = self.settings.penalties, train.windows
        # A window that is left out is not unseen if its neighbours hold most of its samples.
        overlap = 2 * (np.diff(np.sort(windows.ends)) < windows.length).sum() > len(windows)
        self._solve(train, context, validation if overlap and len(validation.windows) else None)
        return self.predict(validation.features)

    def refit(self, both: Labelled, context: Context) -> None:
        self._solve(both, context, None)

    def _solve(self, both: Labelled, context: Context, validation: Labelled | None) -> None:
        """A penalty that `validation` has chosen stays."""
        if len(both.windows) > self.settings.max_rows:
            both = both.sample(self.settings.max_rows, context.seed)
        self.classes, features = both.windows.classes, torch.from_numpy(both.features)
        target, shares = torch.tensor(both.windows.target), torch.from_numpy(both.weights)
        shares = (shares / shares.sum())[:, None]
        truth = torch.eye(self.classes)[target] if self.classes else target[:, None]
        centre = shares.float().T @ features
        spread = (shares.float().T @ (features - centre).square()).sqrt()
        # With this scale, a penalty means the same for any number of features.
        spread = torch.where(spread > 1e-5, spread, 1) * features.shape[1] ** 0.5
        offsets, roots = shares.T @ truth.double(), (len(shares) * shares).sqrt()
        x, y = (features - centre) / spread * roots.float(), (truth - offsets) * roots

        energies, vectors = _principal(x)
        along = vectors.T @ y

        def residuals(penalty: float) -> tuple[torch.Tensor, torch.Tensor]:
            """As they are, and as if each row were left out."""
            kept = energies / (energies + penalty)
            seen = y - vectors @ (kept[:, None] * along)
            leverage = shares + vectors.square() @ kept[:, None]
            return seen, seen / (1 - leverage).clamp(min=1e-9)

        def use(penalty: float) -> None:
            seen, unseen = residuals(penalty)
            sharpness = torch.ones(())
            if self.classes:
                outputs = _SHARPNESS[:, None, None] * (truth - unseen / roots)
                likelihoods = (outputs.log_softmax(dim=2) * truth * shares).sum(dim=(1, 2))
                sharpness = _SHARPNESS[likelihoods.argmax()]
            weights = sharpness * (x.T @ (seen / penalty).float()).double()
            self.arrays = {"centre": centre, "spread": spread, "weights": weights}
            self.arrays["offsets"] = sharpness * offsets

        def loss(penalty: float) -> float:
            if validation is None:
                return float(residuals(penalty)[1].square().sum())
            use(penalty)
            return validation.loss(self.predict(validation.features))

        use(best := min(self._penalties, key=loss))
        if validation is not None:
            self._penalties = (best,)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.scores(torch.from_numpy(features)).numpy()

    def scores(self, features: torch.Tensor) -> torch.Tensor:
        limit, arrays = _CLIP / features.shape[1] ** 0.5, self.arrays
        x = ((features - arrays["centre"]) / arrays["spread"]).clamp(-limit, limit)
        outputs = x.double() @ arrays["weights"] + arrays["offsets"]
        return outputs.softmax(dim=1) if self.classes else outputs[:, 0]

    def save(self, folder: Path) -> None:
        arrays = {name: array.contiguous() for name, array in self.arrays.items()}
        (folder / _FILE).write_bytes(safetensors.torch.save(arrays))

    def load(self, folder: Path, classes: int) -> None:
        self.arrays, self.classes = safetensors.torch.load((folder / _FILE).read_bytes()), classes

    def describe(self) -> str:
        return "Ridge regression"


def _principal(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The squared singular values and the left vectors of (rows, features)."""
    if len(x) <= x.shape[1]:
        energies, vectors = torch.linalg.eigh((x @ x.T).double())
    else:
        energies, right = torch.linalg.eigh((x.T @ x).double())
        vectors = (x @ right.float()).double() / energies.clamp(min=1e-12).sqrt()
    clear = energies > 1e-6 * energies[-1]  # the others are rounding errors
    return energies[clear], vectors[:, clear]


COMPONENT = Ridge
