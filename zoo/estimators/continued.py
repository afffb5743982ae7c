"""A trained network that trains further. It is saved as any other network."""

from typing import TYPE_CHECKING

import torch

from datamodules.windows import Windows
from zoo.estimators.neural import Neural

if TYPE_CHECKING:
    from zoo.training.settings import TrainingPlan


class Continued(Neural):
    """Scales and codes stay as they are. Other outputs get a new last layer."""

    def __init__(self, earlier: Neural, plan: "TrainingPlan", same_outputs: bool) -> None:
        super().__init__(earlier.settings.plain(), earlier.encoder.section())
        self.earlier, self.plan, self.same_outputs = earlier, plan, same_outputs

    @torch.no_grad()
    def pull_back(self, trained: dict[str, torch.Tensor], share: float) -> None:
        """Take the weights that lie `share` of the way from `trained` back to the start."""
        self.network.cpu().load_state_dict(
            {
                key: value.lerp(self._started[key], share) if value.is_floating_point() else value
                for key, value in trained.items()
            }
        )
        self.ready(self.plan.device)

    def weights(self) -> dict[str, torch.Tensor]:
        return {key: value.cpu().clone() for key, value in self.network.state_dict().items()}

    def _start(self, train: Windows) -> None:
        earlier, same = self.earlier.network, self.same_outputs
        last = {id(weight) for layer in earlier.last_layers() for weight in layer.parameters()}
        kept = earlier.state_dict(keep_vars=True).items()
        self.network.load_state_dict(
            self.network.state_dict() | {k: v for k, v in kept if same or id(v) not in last}
        )
        self.network.objective.start([] if same else self.network.last_layers(), train)
        self._started = self.weights()
