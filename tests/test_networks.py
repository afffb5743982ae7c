import copy
from contextlib import ExitStack

import pytest
import safetensors.torch
import timm
import torch
from torch import nn

from datamodules.errors import UserError
from zoo.library.recipes import estimator_for
from zoo.networks.blocks import Blocks, folded, frozen_count
from zoo.networks.pretrained import Pretrained
from zoo.networks.small_maps import speed_up
from zoo.runtime.context import Context
from zoo.runtime.devices import repeatable
from zoo.training.features import feature_lookup
from zoo.training.views import Views

from conftest import QUICK, prepared

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SIZE = (72, 64)
DEVICES = ["cpu", pytest.param("gpu", marks=gpu)]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """B0 in the publisher's layout, with BatchNorm statistics that are not the defaults."""
    torch.manual_seed(0)
    network = timm.create_model("efficientnet_b0", bn_momentum=1.0)
    network(torch.randn(16, 3, 64, 64))
    path = tmp_path_factory.mktemp("weights") / "b0.safetensors"
    safetensors.torch.save_file(network.state_dict(), path)
    return network.eval(), path


@pytest.fixture
def setup(on_study, published):
    def build(*overrides):
        b0 = ["model=timm", "model.name=efficientnet_b0", f"model.weights={published[1]}"]
        config, data = prepared([*on_study, *QUICK, *b0, "model.freeze=0.4", *overrides])
        return estimator_for(config), data

    return build


def test_half_of_b4_s_parameters_are_28_of_its_34_blocks():
    blocks = Pretrained("efficientnet_b4", None, SIZE).blocks
    assert [frozen_count(blocks, share) for share in (0, 0.5, 1)] == [0, 28, 34]


def test_blocks_compute_what_timm_does_whole_cut_and_folded(published):
    network, path = published
    images = torch.randn(2, 3, 72, 64)
    early = network.blocks[:3](network.bn1(network.conv_stem(images)))
    for stages, expected in ((None, network.forward_features(images)), (3, early)):
        backbone = Pretrained("efficientnet_b0", stages, SIZE)
        backbone.load(str(path))
        chain = Blocks(*backbone.blocks).eval()
        chain.foldable = backbone.plain
        torch.testing.assert_close(chain(images), expected, atol=1e-3, rtol=1e-3)
        assert not any(isinstance(part, nn.BatchNorm2d) for part in folded(chain).modules())
        torch.testing.assert_close(folded(chain)(images), expected, atol=1e-3, rtol=1e-3)


def test_weights_of_another_network_are_refused(published):
    with pytest.raises(UserError, match="does not hold weights of efficientnet_b4"):
        Pretrained("efficientnet_b4", 2, SIZE).load(str(published[1]))


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (1, 7), (3, 3), (5, 4)])
@pytest.mark.parametrize("kernel", [1, 5])
def test_small_map_convolutions_agree_with_torch(size, kernel):
    plain = nn.Conv2d(6, 6, kernel, padding=kernel // 2, groups=1 if kernel == 1 else 6, bias=False)
    fast = copy.deepcopy(plain)
    speed_up(fast)
    assert type(fast) is not nn.Conv2d
    maps, results = torch.randn(4, 6, *size, requires_grad=True), []
    for conv in (plain, fast):
        with torch.autocast("cpu", enabled=kernel == 1):
            output = conv(maps).float()
        results.append([output, *torch.autograd.grad(output.square().sum(), [maps, conv.weight])])
    tolerance = 0.05 if kernel == 1 else 1e-5
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("cache", ["cache=true", "cache_memory_gb=0", "cache=false"])
def test_cached_and_uncached_training_give_the_same_gradients(setup, tmp_path, cache, device):
    estimator, data = setup(f"training.{cache}", "trainer.precision=32", f"trainer={device}")
    encoder = estimator.encoder.build(data.train.signals, data.train.length)
    network = estimator.settings.build(encoder, classes=0)
    network.fit(data.train)
    place = estimator.plan.device
    network.to(place).train()
    rows = torch.randperm(len(data.train))[:40]
    target = torch.tensor(data.train.target[rows], dtype=torch.float32, device=place)

    def gradients(features):
        torch.manual_seed(0)
        loss = network.objective.loss(network.trained(*features), target)
        return torch.autograd.grad(loss, list(network.trained.parameters()))

    with ExitStack() as stack, repeatable():
        views = Views(data.train, estimator.plan.training.augment, 0, place)
        lookup = feature_lookup(network, views, estimator.plan, Context(tmp_path, 0), stack)
        direct = gradients(network.fixed(torch.from_numpy(data.train[rows.numpy()]).to(place)))
        torch.testing.assert_close(gradients(lookup(rows.to(place))), direct, atol=1e-6, rtol=1e-3)
    assert all(gradient.any() for gradient in direct if gradient.dim() > 1)


@pytest.mark.parametrize("device", DEVICES)
def test_training_moves_the_unfrozen_blocks_and_nothing_frozen(setup, published, tmp_path, device):
    estimator, data = setup("training.cache=false", f"trainer={device}")
    estimator.fit(data.train, data.validation, Context(tmp_path, 0))
    start = Pretrained("efficientnet_b0", 2, SIZE)
    start.load(str(published[1]))
    network = estimator.network.train()
    network(torch.from_numpy(data.train[:8]))  # BatchNorm would move here, if it could
    frozen, tuned = list(network.fixed.blocks), list(network.trained.blocks)
    assert (len(frozen), len(tuned)) == (3, 1)
    for block, before in zip(frozen + tuned, start.blocks, strict=True):
        same = map(
            torch.equal, block.state_dict().values(), before.state_dict().values(), strict=True
        )
        assert all(same) if block in frozen else not any(same)


def test_training_stops_early_and_keeps_the_best_epoch(setup, tmp_path):
    estimator, data = setup("trainer.max_epochs=30", "training.patience=2", "trainer.precision=32")
    data.validation.index["target"] = 0.2 - 0.2 * data.validation.target  # learning makes it worse
    estimator.fit(data.train, data.validation, Context(tmp_path, 0))
    losses = estimator.history["validation"]
    assert len(losses) == losses.index(min(losses)) + 3 < 30
    error = (estimator.predict(data.validation) - data.validation.target) ** 2
    assert error.mean() == pytest.approx(min(losses), rel=1e-3)


@pytest.mark.parametrize("size", [(2, 2), (8, 6), (7, 6)])
@pytest.mark.parametrize("kernel", [2, 3])
def test_pooling_for_inference_agrees_with_torch(size, kernel):
    plain, maps = nn.Sequential(nn.MaxPool2d(kernel, 2, kernel - 2)), torch.randn(3, 4, *size)
    assert type(folded(plain)[0]) is not nn.MaxPool2d
    assert torch.equal(folded(plain)(maps), plain(maps))
