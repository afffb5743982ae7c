import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from zoo.cli import main
from zoo.config import compose
from zoo.library.preparation import Preparation
from zoo.reports.figures import Figure

import fakes

ROOT = Path(__file__).parents[1]
# No download, a small image and few steps.
QUICK = ["model.weights=none", "encoder.bands.height=32", "trainer.max_epochs=3"]
QUICK += ["training.batch_size=32", "trainer=cpu", "model=efficientnet_b4"]
FEW_PUSHES = ["data.vehicles=10", "data.pushes=3"]
ROADZOO = ("-m", "zoo")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@dataclass
class Result:
    code: int
    out: str
    err: str

    def refusal(self):
        """The message of a command that failed as it should: briefly, with no traceback."""
        assert self.code == 1, self.err
        message = self.err[self.err.index("roadzoo: ") :]
        assert len(message) < 600
        assert not re.search("Traceback|Error executing", self.err)
        return message


@pytest.fixture(scope="session", autouse=True)
def each_figure_painted_once():
    """Figures are still made, but painting each again would take a quarter of the tests' time."""
    painted, paint = {}, Figure.png.func

    def png(figure):
        if figure.title not in painted:
            painted[figure.title] = paint(figure)
        return painted[figure.title]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "png", property(png))
        yield


@pytest.fixture
def roadzoo(capsys, tmp_path, monkeypatch):
    """The command, in this process and in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code = main([str(argument) for argument in arguments])
        return Result(code, *capsys.readouterr())

    return call


def start(*arguments, cwd, command=(ROOT / "train.py",), **environment):
    """`python train.py`, or another command, in a process of its own."""
    return subprocess.Popen(
        [sys.executable, *command, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    with process:
        try:
            out, err = process.communicate(timeout=240)
        finally:
            process.kill()
    return Result(process.returncode, out, err)


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text("utf-8"))


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def scores(folder, predictor="model"):
    found = metrics(folder)["scores"][predictor]
    return {name: score["value"] for name, score in found.items()}


def prepared(overrides):
    config = compose(overrides)
    return config, Preparation(config).read()[1]


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return fakes.write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def on_study(study):
    return ["data=hundred_car", f"data.path={study}"]


@pytest.fixture(scope="session")
def network_run(on_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    assert main(["train", *on_study, *QUICK, f"output_dir={folder}"]) == 0
    return folder


@pytest.fixture(scope="session")
def boosting_run(on_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("boosting")
    assert main(["train", "model=boosting", *on_study, f"output_dir={folder}"]) == 0
    return folder


@pytest.fixture(scope="session")
def impact_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("impact")
    assert main(["train", "task=impact", f"output_dir={folder}"]) == 0
    return folder


@pytest.fixture(params=["network_run", "boosting_run"])
def any_run(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def real_data():
    if "ROADZOO_DATA" not in os.environ:
        pytest.skip("ROADZOO_DATA is not set")
    return Path(os.environ["ROADZOO_DATA"]).resolve()
