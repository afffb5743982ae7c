"""GPUs, other systems and a user's own process, as far as a Linux machine with a CPU can show."""

import io
import json
import os
import re
import sys
from pathlib import Path

import lightgbm
import pandas as pd
import pytest
import threadpoolctl
import timm  # noqa: F401 (it must be imported before the pretence)
import torch
from torch.overrides import TorchFunctionMode

import zoo
from zoo.config.groups import choices
from zoo.encoders.scaling import median
from zoo.runs import ranks
from zoo.runs.trial import Trial
from zoo.runtime.devices import repeatable
from zoo.runtime.writing import write_table
from zoo.training import distributed

import fakes
from conftest import FEW_PUSHES, QUICK, ROOT, finish, metrics, start
from pretend_gpu import pretend_gpu

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="these pretend to have a GPU")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="looks into Linux")

NETWORK = ["trainer.max_epochs=1", "+trainer.limit_train_batches=2"]
SMALL = {
    "classification": ["data.people=5", "data.minutes=0.1"],
    "regression": ["data.people=5", "data.minutes=0.1"],
    "collision_time": [*NETWORK, "model.weights=none", "encoder.bands.height=32"],
    "crash_detection": [*NETWORK, "data.vehicles=6"],
    "impact": FEW_PUSHES,
    "lethality": ["data.rows=900"],
    "modes": [*NETWORK, "model.weights=none", "data.people=5", "data.minutes=0.1"],
    "vru": [*NETWORK, "model.weights=none", "data.people=5", "data.minutes=0.1"],
}
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


class Failing(TorchFunctionMode):
    """On a pretend GPU: `functions` fail there."""

    def __init__(self, error, *functions):
        super().__init__()
        self.error, self.functions = error, functions

    def __torch_function__(self, func, types, args=(), kwargs=None):
        places = [own for own in (*args, *(kwargs or {}).values()) if isinstance(own, torch.device)]
        if func in self.functions and any(place.type == "cuda" for place in places):
            raise self.error
        return func(*args, **kwargs or {})


@pytest.mark.parametrize("task", choices("task"))
def test_every_default_trains_and_predicts_on_a_pretend_gpu(roadzoo, on_study, study, task):
    command = [f"task={task}", *SMALL[task], *(on_study if task == "collision_time" else ())]
    has_network = NETWORK[0] in command
    with pretend_gpu() as gpu:
        trained = zoo.train(*command, "+trainer.deterministic=true", output_dir="run")
    assert bool(gpu.calls["linear"]) == has_network
    assert metrics("run")["device"] == ("cuda:0 (Pretend)" if has_network else "cpu")
    frame = {
        "vru": fakes.motion(),
        "impact": fakes.knocks(),
        "collision_time": fakes.clip(1),
    }.get(task)
    if frame is None:
        assert (
            roadzoo("simulate", *(own for own in command if own[:4] in ("task", "data"))).code == 0
        )
        frame = "simulated"
    with pretend_gpu() as gpu:
        there = trained.model.predict(frame)["score"]
    assert bool(gpu.calls["linear"]) == has_network
    pd.testing.assert_series_equal(there, zoo.load("run/model").predict(frame)["score"], atol=1e-4)


def test_auto_leaves_a_gpu_that_cannot_run_and_says_why(roadzoo, on_study, study):
    command = ["train", *on_study, "model=mlp", *NETWORK, "output_dir=run"]
    why = f"PyTorch cannot run on GPU 0 ({NO_KERNEL})"
    with pretend_gpu(), Failing(RuntimeError(f"{NO_KERNEL}\nMore advice."), torch.ones):
        assert why in roadzoo(*command, "trainer=gpu").refusal()
        assert not Path("run").exists()
        result = roadzoo(*command)
        predicted = roadzoo("predict", "run/model", study / "HundredCar_Public_8000.txt")
        assert why in roadzoo("predict", "run/model", study, "--device", "cuda").refusal()
    assert metrics("run")["device"] == f"cpu, since {why}"
    assert all(
        f"Device: cpu, since {why}." in text for text in (result.out, result.err, predicted.err)
    )
    assert result.code == predicted.code == 0


def test_a_gpu_that_is_not_there_is_a_short_error(roadzoo, on_study, boosting_run, study):
    for model in ("mlp", "boosting"):
        message = roadzoo("train", *on_study, f"model={model}", "trainer=gpu").refusal()
        assert "PyTorch finds no GPU 0" in message
    for device, message in (("cuda:1", "finds no GPU 1"), ("tpu", "no device 'tpu'")):
        assert (
            message
            in roadzoo("predict", boosting_run / "model", study, "--device", device).refusal()
        )
    assert metrics(boosting_run)["device"] == "cpu"


def test_a_run_from_a_gpu_is_shown_on_a_machine_without_one(roadzoo, on_study):
    command = ["train", *on_study, "model=mlp", *NETWORK, "trainer=gpu", "output_dir=run"]
    with pretend_gpu():
        assert "Device: cuda:0 (Pretend)." in roadzoo(*command).err
    assert "Device: cuda:0 (Pretend)." in roadzoo(*command).out


def test_a_full_gpu_is_not_blamed_on_the_model(roadzoo, network_run, study):
    full = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB.")
    with pretend_gpu(), Failing(full, torch.Tensor.to):
        message = roadzoo("predict", network_run / "model", study).refusal()
    assert message == "roadzoo: The GPU failed (CUDA out of memory). Choose another GPU, or cpu.\n"


def test_a_program_s_reduced_precision_neither_reaches_a_model_nor_is_lost(network_run):
    backends, model = torch.backends, zoo.load(network_run / "model")
    flags = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul
    expected, before = model.predict(fakes.clip(1)), [own.fp32_precision for own in flags]
    with backends.flags(fp32_precision="tf32"):
        backends.mkldnn.conv.fp32_precision = "bf16"
        pd.testing.assert_frame_equal(model.predict(fakes.clip(1)), expected)
        with repeatable():
            assert {own.fp32_precision for own in flags} == {"ieee"}
        assert {own.fp32_precision for own in flags} == {"tf32"}
        assert backends.mkldnn.conv.fp32_precision == "bf16"
    backends.mkldnn.conv.fp32_precision = "none"
    assert [own.fp32_precision for own in flags] == before


@pytest.mark.parametrize("length", [1, 6, 7])
def test_the_deterministic_median_of_a_gpu_is_the_median(length):
    series = torch.randn(3, 2, length, generator=torch.Generator().manual_seed(0))
    torch.use_deterministic_algorithms(True)
    try:
        with pretend_gpu():
            found = median(series.cuda()).cpu()
    finally:
        torch.use_deterministic_algorithms(False)
    assert torch.equal(found, series.median(dim=2, keepdim=True).values)


@pytest.mark.parametrize(
    ("variables", "devices", "nodes", "expected"),
    [
        ("SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 SLURM_JOB_NAME=bash", 1, 1, (0, 1)),
        ("SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 SLURM_PTY_PORT=1", 4, 1, (0, 4)),
        ("SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=3", 2, 2, (3, 1)),
        ("SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 SLURM_JOB_NAME=interactive", 4, 2, (4, 4)),
        ("RANK=1 LOCAL_RANK=1 WORLD_SIZE=2", 2, 1, (1, 1)),
    ],
)
def test_a_command_knows_its_ranks(monkeypatch, variables, devices, nodes, expected):
    for variable in variables.split():
        monkeypatch.setenv(*variable.split("="))
    trial = Trial({"trainer": {"devices": devices, "num_nodes": nodes}}, {}, Path())
    found = ranks.Ranks.of(trial)
    assert (found.first, found.count) == expected


def test_on_windows_several_devices_ask_for_neither_nccl_nor_lo(monkeypatch, tmp_path):
    asked = []
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: False)
    monkeypatch.setattr(torch.distributed, "init_process_group", lambda b, **_: asked.append(b))
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    with pretend_gpu():
        distributed.connect(torch.device("cuda", 0))
    assert asked == ["gloo"]
    monkeypatch.setattr(sys, "platform", "win32")
    assert "GLOO_SOCKET_IFNAME" not in ranks._local_address(tmp_path)


def test_on_windows_standard_output_has_plain_line_ends(monkeypatch):
    monkeypatch.setattr(os, "linesep", "\r\n")
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="\r\n", write_through=True)
    write_table(pd.DataFrame({"name": ["a", None], "score": [1, 2]}), out)
    assert out.buffer.getvalue() == b"name,score\r\na,1\r\n,2\r\n"


def test_standard_output_is_utf_8_whatever_the_code_page(tmp_path):
    code = "from zoo.runtime.process import prepare_process; prepare_process(); print('\\u8f66')"
    result = finish(start(cwd=tmp_path, command=("-c", code), PYTHONIOENCODING="cp1252"))
    assert result.out == "车\n"


@on_linux
@pytest.mark.parametrize("model", ["templates", "svm"])
def test_a_loaded_model_keeps_no_file_mapped(roadzoo, tmp_path, model):
    """Windows could not rename or replace its folder."""
    loaded = zoo.train("task=impact", f"model={model}", *FEW_PUSHES, output_dir="run").model
    assert len(loaded.predict(fakes.knocks()))
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()


def test_on_macos_lightgbm_keeps_to_one_thread(roadzoo, on_study, monkeypatch):
    seen = []

    def spy(name):
        def call(self, *arguments, original=getattr(lightgbm.Booster, name), **options):  # noqa: B008
            pools = threadpoolctl.ThreadpoolController().select(user_api="openmp").info()
            asked = (options.get("params") or options).get("num_threads")
            seen.append((name, asked or max(pool["num_threads"] for pool in pools)))
            return original(self, *arguments, **options)

        monkeypatch.setattr(lightgbm.Booster, name, call)

    for name in ("__init__", "predict", "model_to_string"):
        spy(name)
    monkeypatch.setattr("zoo.classifiers.boosting.sys", type("Mac", (), {"platform": "darwin"}))
    with threadpoolctl.threadpool_limits(2, "openmp"):
        assert roadzoo("train", *on_study, "model=baseline").code == 0
    assert set(seen) == {("__init__", 1), ("predict", 1), ("model_to_string", 1)}


def test_without_openmp_a_run_stops_before_it_trains(roadzoo, on_study, monkeypatch, tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('Library not loaded: libomp.dylib')")
    monkeypatch.syspath_prepend(tmp_path)
    for module in ("lightgbm", "zoo.classifiers.boosting"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    result = roadzoo("train", *on_study, *QUICK)
    assert "LightGBM cannot be loaded (Library not loaded: libomp.dylib)" in result.refusal()
    assert "Epoch" not in result.err


HOST = """
import ctypes, gc, json, logging, os, random, signal, sys, threading
import hydra, numpy, torch, zoo

class Usage(ctypes.Structure):
    _fields_ = [(f"field{n}", ctypes.c_size_t) for n in range(10)]

def maps_a_large_block():
    usage = ctypes.CDLL(None).mallinfo2
    usage.restype = Usage
    before, block = usage().field3, numpy.empty(30 * 2**20, "u1")
    kept.append(block)  # freeing it would move glibc's threshold
    return usage().field3 > before

def state():
    keys, position = numpy.random.get_state()[1:3]
    return {
        "random": [random.getstate(), keys.tolist(), position, torch.get_rng_state().tolist()],
        "environment": {k: v for k, v in os.environ.items() if not k.startswith("KMP_")},
        "logging": [logging.getLogger(n).level for n in ("", "matplotlib", "lightning.pytorch")],
        "hydra": [hydra.compose("config").mine, str(hydra.version.getbase())],
        "threads": [torch.get_num_threads(), threading.active_count()],
        "torch": [torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark],
        "signals": [str(signal.getsignal(own)) for own in (signal.SIGINT, signal.SIGTERM)],
        "garbage": gc.get_threshold(),
    }

kept = []
hydra.initialize_config_dir(os.getcwd(), version_base="1.2")
torch.backends.cudnn.benchmark = True
zoo.load(sys.argv[1])
changed = [] if maps_a_large_block() else ["allocator"]
import lightning  # which sets its own logger's level
before = state()
zoo.load(sys.argv[1]).predict(sys.argv[2])
zoo.train(*sys.argv[3:])
changed += [name for name, value in state().items() if value != before[name]]
print(json.dumps(changed))
"""


@on_linux
def test_library_calls_leave_the_caller_s_process_alone(network_run, on_study, study, tmp_path):
    (tmp_path / "config.yaml").write_text("mine: 1\n")
    inputs = [network_run / "model", study / "HundredCar_Public_8000.txt"]
    overrides = [*on_study, "model=mlp", *NETWORK, "+trainer.deterministic=true"]
    result = finish(start(*inputs, *overrides, cwd=tmp_path, command=("-c", HOST)))
    assert result.code == 0, result.err
    assert json.loads(result.out.splitlines()[-1]) == []


def test_a_user_s_own_datamodules_package_is_named(tmp_path):
    (tmp_path / "datamodules").mkdir()
    (tmp_path / "datamodules/__init__.py").touch()
    result = finish(start(cwd=tmp_path, command=("-c", "import zoo")))
    assert f"{tmp_path / 'datamodules/__init__.py'} hides roadzoo's own" in result.err


def test_no_private_name_of_a_library_is_used():
    sources = [*ROOT.glob("zoo/**/*.py"), *ROOT.glob("hydra_plugins/**/*.py")]
    names = r"\b(torch|hydra|lightning|optuna|timm|sklearn|trainer)(\.\w+)*\._[a-z]"
    assert [path.name for path in sources if re.search(names, path.read_text("utf-8"))] == []
