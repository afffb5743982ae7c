"""One contract for every backbone, on both image tasks."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
from torch import nn

from datamodules.errors import UserError
from zoo.config import compose
from zoo.config.groups import choices
from zoo.estimators import load_estimator
from zoo.library.recipes import estimator_for
from zoo.networks.pretrained import Pretrained
from zoo.networks.weights import TORCHVISION, find_weights
from zoo.runtime.context import Context

from conftest import prepared

NAMED = ["alexnet", "shufflenet", "squeezenet", "vgg16", "vgg19"]
NAMED += [name for name in choices("model") if name.startswith(("efficientnet", "resnet"))]
# A transformer, one with channels last, two plain chains, and one that cannot be taken apart.
OTHERS = ["vit_tiny_patch16_224", "swin_tiny_patch4_window7_224", "convnext_atto"]
OTHERS += ["mobilenetv3_small_100", "pvt_v2_b0"]
MODELS = [f"model={name}" for name in NAMED] + [f"model=timm model.name={name}" for name in OTHERS]


@pytest.fixture(scope="module")
def tasks(on_study):
    small = {
        "collision_time": [*on_study, "encoder.bands.height=32"],
        "vru": [
            "task=vru",
            "data.people=5",
            "data.minutes=0.1",
            "encoder.recurrence.samples=32",
            "stack=none",
        ],
    }
    small["vru"] += ["training.refit=false", "training.augment.views=0"]
    found = {}
    for task, overrides in small.items():
        data = prepared(overrides)[1]
        found[task] = (
            overrides,
            data.train.take(np.linspace(0, len(data.train) - 1, 16).astype(int)),
        )
    return found


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("task", ["collision_time", "vru"])
def test_it_trains_what_is_not_frozen_and_survives_saving(tasks, tmp_path, task, model):
    overrides, windows = tasks[task]
    quick = ["model.weights=none", "model.freeze=0.3", "trainer.max_epochs=1"]
    estimator = estimator_for(compose([*overrides, *model.split(), *quick]))
    estimator.fit(windows, windows, Context(tmp_path, 0))
    network = estimator.network
    network(torch.tensor(windows[:])).square().sum().backward()
    assert not any(p.requires_grad for p in network.fixed.parameters())
    assert all(p.grad is not None for p in network.trained.heads.parameters())
    assert any(p.grad is not None for p in network.backbone_parameters())

    scores = estimator.predict(windows)
    assert scores.shape == (16, 2)[: 1 + bool(windows.classes)]
    with torch.no_grad():
        np.testing.assert_allclose(network(torch.tensor(windows[:])), scores, atol=1e-4)
    loaded = load_estimator(estimator.save(tmp_path), tmp_path, windows.signals, "cpu")
    np.testing.assert_allclose(
        loaded.predict(replace(windows, ends=windows.ends[3:4])), scores[3:4], atol=1e-4
    )


@pytest.mark.parametrize("model", MODELS)
def test_the_whole_backbone_computes_what_its_publisher_s_does(tmp_path, model):
    name = compose(model.split())["model"]["name"]
    size = (224, 224) if name.startswith(("vit", "swin")) else (64, 64)
    images = torch.randn(1, 3, *size)
    if name in TORCHVISION:
        published = torchvision.models.get_model(name).eval()
        layers = getattr(published, "features", None) or nn.Sequential(
            *[*published.children()][:-1]
        )
        expected = layers(images)
    else:
        with torch.device("meta" if name.startswith("vgg") else "cpu"):  # spare its dense layers
            published = timm.create_model(name).eval()
        if name.startswith("vgg"):
            published = copy.deepcopy(published.features).to_empty(device="cpu")
            for parameter in published.parameters():
                nn.init.normal_(parameter, std=0.03)
            published = nn.ModuleDict({"features": published})
            expected = published.features(images)
        else:
            expected = published.forward_features(images)
    if name.startswith("vit"):
        expected = expected[:, 1:].mT.unflatten(2, (14, 14))
    if name.startswith("swin"):
        expected = expected.movedim(3, 1)
    safetensors.torch.save_file(published.state_dict(), tmp_path / f"{name}.safetensors")

    backbone = Pretrained(name, None, size)
    backbone.load(str(tmp_path))
    torch.testing.assert_close(
        nn.Sequential(*backbone.blocks)(images), expected, atol=1e-4, rtol=1e-3
    )
    early = Pretrained(name, 1, size)
    count = [
        sum(p.numel() for block in b.blocks for p in block.parameters()) for b in (early, backbone)
    ]
    assert count[0] < count[1] / 2


@pytest.mark.parametrize("name", TORCHVISION)
def test_a_whole_backbone_takes_a_narrow_image(name):
    assert Pretrained(name, None, (152, 16)).shape.numel() > 0


def test_torchvision_s_weights_come_from_its_cache_or_are_an_error(tmp_path, monkeypatch):
    def no_network(*_, **__):
        raise OSError

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", no_network)
    with pytest.raises(UserError, match=r"Fetch https://download\.pytorch\.org/.* elsewhere"):
        find_weights("squeezenet1_1", "imagenet")

    state = torchvision.models.squeezenet1_1().state_dict()
    torch.save(state, tmp_path / "hub" / "checkpoints" / "squeezenet1_1-b8a52dc0.pth")
    backbone = Pretrained("squeezenet1_1", 1, (64, 64))
    backbone.load("imagenet")
    assert torch.equal(backbone.blocks[0][0].weight, state["features.0.weight"])
