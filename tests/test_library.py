"""`zoo.Module`, `zoo.DataModule`, callbacks, loggers and entry points."""

import json
import re
import textwrap
from pathlib import Path

import lightning
import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from sklearn.metrics import balanced_accuracy_score
from torch import nn

import zoo

from conftest import ROADZOO, ROOT, finish, start

pytestmark = [
    pytest.mark.filterwarnings("ignore::lightning.fabric.utilities.warnings.PossibleUserWarning"),
    pytest.mark.filterwarnings("ignore:.*LeafSpec.* is deprecated"),
    pytest.mark.filterwarnings("ignore:.*tensorboardX"),
]
SIZES = {
    "vru": ["data.people=5", "data.minutes=0.2"],
    "crash_detection": ["data.vehicles=6"],
    "collision_time": ["data.vehicles=40", "data.minutes=8"],
    "impact": ["data.vehicles=5", "data.pushes=1"],
}
QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}


def test_the_manual_s_examples_run(roadzoo):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text("utf-8"), re.S)
    found = {}
    exec("".join(blocks).replace('"resnet18"', '"resnet18", **{"model.weights": "none"}'), found)
    assert found["features"].shape[0] == len(found["X"])
    assert found["trainer"].callback_metrics["test_balanced_accuracy"] > 0.6
    assert found["model"].embed(found["X"]).shape == (len(found["X"]), 16)


@pytest.mark.parametrize(
    ("task", "model"),
    [
        ("vru", "resnet18"),
        ("crash_detection", "cnn1d"),
        ("collision_time", "efficientnet_b0"),
        ("impact", "lstm"),
    ],
)
def test_a_module_fits_tests_predicts_and_reloads_in_a_plain_trainer(tmp_path, task, model):
    data = zoo.DataModule(*SIZES[task], task=task)
    random_weights = ["model.weights=none"] if "net" in model else []
    module = zoo.Module(data, *random_weights, model=model, seed=0)
    frozen = {name: value.clone() for name, value in module.network.fixed.state_dict().items()}
    best = ModelCheckpoint(tmp_path / "best", monitor="validation_loss")
    trainer = lightning.Trainer(
        max_epochs=2,
        limit_train_batches=4,
        callbacks=[best, EarlyStopping("validation_loss")],
        logger=CSVLogger(tmp_path),
        **QUIET,
    )
    trainer.fit(module, datamodule=data)
    torch.testing.assert_close(module.network.fixed.state_dict(), frozen)
    logged = pd.read_csv(Path(trainer.logger.log_dir, "metrics.csv"))
    assert logged[["training_loss", "validation_loss"]].count().tolist() == [2, 2]

    (tested,) = trainer.test(module, datamodule=data, ckpt_path="best", verbose=False)
    scores = torch.cat(trainer.predict(module, datamodule=data))
    again = zoo.Module.load_from_checkpoint(best.best_model_path).eval()
    torch.testing.assert_close(again(torch.from_numpy(data.test[:])), scores, atol=1e-4, rtol=0)
    plain = lightning.Trainer(logger=False, **QUIET)
    assert plain.test(again, datamodule=data, verbose=False) == [pytest.approx(tested, abs=1e-4)]
    again.save(tmp_path / "model")
    saved = zoo.load(tmp_path / "model")
    np.testing.assert_allclose(saved.estimator.predict(data.test), scores, atol=1e-4)
    if task == "vru":
        expected = balanced_accuracy_score(data.test.target, scores.argmax(dim=1))
        assert tested["test_balanced_accuracy"] == pytest.approx(expected)


@pytest.fixture(scope="module")
def data():
    return zoo.DataModule(*SIZES["vru"], task="vru")


def mine(outputs=2):
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(8), nn.ReLU(), nn.Linear(8, outputs))


def test_a_user_s_own_network_under_mixed_precision(data, tmp_path):
    module = zoo.Module(data, network=mine())
    options = {"precision": "bf16-mixed", "gradient_clip_val": 1, "default_root_dir": tmp_path}
    trainer = lightning.Trainer(max_epochs=2, **options, **QUIET)
    trainer.fit(module, datamodule=data)
    module.save(tmp_path / "model")
    with pytest.raises(zoo.UserError, match="class Sequential, but not its code"):
        zoo.load(tmp_path / "model")
    again = zoo.Module.load_from_checkpoint(
        trainer.checkpoint_callback.best_model_path, network=mine()
    )
    found = zoo.load(tmp_path / "model", network=mine()).predict(data.test[:])
    expected = again.eval()(torch.from_numpy(data.test[:]))[:, 1].detach()
    np.testing.assert_allclose(found["score"], expected, atol=1e-4)
    with pytest.raises(zoo.UserError, match="holds other files"):
        module.save(tmp_path)


@pytest.mark.parametrize(
    ("overrides", "settings", "message"),
    [
        ([], {"network": mine(3)}, r"must map \(n, 6, 100\) to \(n, 2\)"),
        ([], {"model": "boosting"}, "is a network"),
        (["split.fold=1"], {"model": "mlp"}, "give them to the DataModule"),
        (["trainer.max_epochs=1"], {"model": "mlp"}, "has no effect"),
    ],
)
def test_what_a_module_cannot_do_is_refused(data, overrides, settings, message):
    with pytest.raises(zoo.UserError, match=message):
        zoo.Module(data, *overrides, **settings)


class Spy(lightning.Callback):
    seen = None

    def __init__(self, name):
        self.name = name

    def on_train_end(self, trainer, module):
        kinds = isinstance(module, zoo.Module) and isinstance(trainer.datamodule, zoo.DataModule)
        Spy.seen.append((self.name, kinds, trainer.current_epoch))


def test_the_command_takes_callbacks_and_any_logger(roadzoo, monkeypatch):
    monkeypatch.setattr(Spy, "seen", [])
    spy = ["+callbacks.spy._target_=test_library.Spy", "+callbacks.spy.name=x"]
    stop = {"_target_": "lightning.pytorch.callbacks.EarlyStopping", "monitor": "validation_loss"}
    stop = [f"+callbacks.stop.{k}={v}" for k, v in (stop | {"stopping_threshold": 99}).items()]
    logger = [
        "logger=custom",
        "logger._target_=lightning.pytorch.loggers.CSVLogger",
        "+logger.name=n",
    ]
    command = ["train", "task=vru", *SIZES["vru"], "callbacks=learning_rate", *spy, *stop, *logger]
    result = roadzoo(*command, "model=mlp", "training.refit=true", "output_dir=run")
    assert result.code == 0, result.err
    assert Spy.seen == [("x", True, 1)] * 2
    logged = pd.read_csv("run/logs/n/version_0/metrics.csv")
    assert {"validation_loss", "lr-AdamW/pg1", "simulated_test/model/accuracy"} <= {*logged}
    module = zoo.Module.load_from_checkpoint(next(Path("run").rglob("refit.ckpt")))
    assert module.eval()(torch.zeros(3, 6, 100)).shape == (3, 2)
    assert "trains no network" in roadzoo(*command, "model=boosting").refusal()
    assert "cannot be made" in roadzoo("train", "+callbacks.a._target_=no.Such").refusal()


PACKAGE = {
    "my_parts/__init__.py": "",
    "my_parts/parts.py": """
        from torch import nn
        from datamodules.readers.recordings import Recordings
        from zoo.encoders.channels import Channels
        from zoo.networks.scratch import Scratch
        from zoo.tasks.classification import Classification

        class Tiny(Scratch):
            def body(self, shape):
                return nn.Flatten()

        class Plain(Channels): ...
        class Logs(Recordings): ...

        class Wheels(Classification):
            def class_of(self, label):
                return "feet" if label in ("walk", "run") else "wheels"
        """,
    "my_parts/conf/model/tiny.yaml": """
        # @package _global_
        defaults: [{override /network: scratch}]
        model: {kind: tiny, dense: 4, dropout: 0.0}
        """,
    "my_parts/conf/encoder/plain.yaml": "kind: plain",
    "my_parts/conf/data/logs.yaml": "{kind: logs, path: null}",
    "my_parts/conf/task/wheels.yaml": """
        defaults: [/sampler/windows@_global_.sampler, /sampler/any_signals@_global_.sampler, _self_]
        kind: wheels
        """,
    "my_parts/conf/recipe/wheels/best.yaml": "",
    "my_parts-1.0.dist-info/METADATA": "Name: my-parts\nVersion: 1.0",
    "my_parts-1.0.dist-info/entry_points.txt": """
        [roadzoo.networks]
        tiny = my_parts.parts:Tiny
        [roadzoo.encoders]
        plain = my_parts.parts:Plain
        [roadzoo.readers]
        logs = my_parts.parts:Logs
        [roadzoo.tasks]
        wheels = my_parts.parts:Wheels
        [roadzoo.conf]
        my_parts = my_parts.conf
        """,
}


def test_a_package_adds_a_reader_an_encoder_a_network_and_a_task(roadzoo, tmp_path):
    for name, text in PACKAGE.items():
        Path("site", name).parent.mkdir(parents=True, exist_ok=True)
        Path("site", name).write_text(textwrap.dedent(text).lstrip())
    assert roadzoo("simulate", "task=vru", *SIZES["vru"], "--out", "trips").code == 0
    installed = {"cwd": tmp_path, "command": ROADZOO, "PYTHONPATH": f"{ROOT}:{tmp_path / 'site'}"}
    chosen = ["task=wheels", "model=tiny", "encoder=plain", "data=logs", "data.path=trips"]
    result = finish(start("train", *chosen, "trainer.max_epochs=1", "output_dir=run", **installed))
    assert result.code == 0, result.err
    assert "tiny" in finish(start("list", "model", **installed)).out
    assert set(pd.read_csv("run/predictions.csv")["target"]) == {"feet", "wheels"}
    manifest = Path("run/model/manifest.json").read_text("utf-8")
    assert "my_parts" not in manifest
    assert json.loads(manifest)["packages"].keys() == {"tiny", "plain", "logs", "wheels"}
    assert "needs the package my-parts" in roadzoo("predict", "run/model", "trips").refusal()


def test_no_two_classes_share_a_name():
    paths = [path for package in ("zoo", "datamodules") for path in (ROOT / package).rglob("*.py")]
    names = [n for path in paths for n in re.findall(r"(?m)^class (\w+)", path.read_text("utf-8"))]
    assert {name for name in names if names.count(name) > 1} == set()
