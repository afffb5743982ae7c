"""Chronos as a backbone, against the library's own models."""

import pytest
import safetensors.torch
import torch
from torch import nn

import zoo
from datamodules.windows import Channel, InputSpec
from zoo.config import compose
from zoo.encoders import encoder_settings
from zoo.estimators import model_section
from zoo.networks import network_settings

import fakes

chronos = pytest.importorskip("zoo.networks.chronos", exc_type=zoo.UserError)

SIGNALS = InputSpec(channels=tuple(Channel(name=name, unit="m") for name in "abc"), rate_hz=10)


@pytest.mark.parametrize("name", ["chronos-bolt-tiny", "chronos-2"])
@torch.no_grad()
def test_its_tokens_are_those_of_the_library(tmp_path, monkeypatch, name):
    size = chronos.Size(64, 96, 2, 2)
    monkeypatch.setitem(chronos.SIZES, name, size)
    published = chronos.whole_model(size, name == "chronos-2").eval()
    for parameter in published.parameters():
        nn.init.normal_(parameter, std=0.2)
    state = {key: value.clone() for key, value in published.state_dict().items()}
    safetensors.torch.save_file(state, tmp_path / f"{name}.safetensors")

    config = compose(["model=chronos", f"model.name=amazon/{name}", f"model.weights={tmp_path}"])
    encoder = encoder_settings(config["encoder"], ["patches"]).build(SIGNALS, 30)
    kept = network_settings(model_section(config)).kept(encoder)
    kept.load(str(tmp_path))
    windows = 5 + 20 * torch.randn(2, 3, 30)
    found = nn.Sequential(*kept.blocks).eval()(encoder(windows)).movedim(1, 3).flatten(0, 1)

    series = windows.flatten(0, 1)
    if name == "chronos-2":
        patches = published.input_patch_embedding(published._prepare_patched_context(series)[0])
        tokens = torch.cat([patches, published.shared(torch.ones(6, 1, dtype=int))], dim=1)
        expected = published.encoder(tokens, group_ids=torch.arange(6) // 3)[0]
    else:
        expected = published.encode(series)[0]
    torch.testing.assert_close(found[..., : size.d_model], expected[:, :-1], atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(found[:, 0, -2], series.mean(dim=1).asinh())
    torch.testing.assert_close(found[:, 0, -1], series.std(dim=1, correction=0).log())


def test_it_trains_its_last_layer_and_predicts_from_the_folder(roadzoo):
    small = ["task=impact", "data.vehicles=5", "data.pushes=2", "trainer.max_epochs=1"]
    model = ["model=chronos", "model.weights=none", "model.freeze=0.6", "training.augment.views=0"]
    trained = zoo.train(*small, *model, "training.refit=false", output_dir="run")
    assert "1 of 2 kept blocks frozen" in trained.model.estimator.describe()
    assert zoo.load("run/model").predict(fakes.knocks())["score"].between(0, 1).all()
    assert "has 4 stages" in roadzoo("train", *small, *model, "model.stages=5").refusal()
    assert "chronos-2" in roadzoo("train", *small, *model, "model.name=x").refusal()
