"""A model folder of any released format gives the predictions that it always gave.

`formats/NAME.json` holds a folder's manifest, the shapes of its tensors, and its predictions. The
tensors are made up from their names, and any trees are toys.
Never change these files: add new ones.
"""

import hashlib
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import zoo

import fakes

INPUTS = {
    "collision_time": fakes.clip(1, rows=200),
    "crash_detection": fakes.clip(1),
    "vru": fakes.motion(rate_hz=250).assign(gyro_z=0.1),
    "modes": fakes.motion(rate_hz=50),
    "impact": fakes.knocks().assign(gyro_y=0.0),
    "lethality": fakes.accidents(),
}


def made_up(name, shape):
    if name.endswith(("num_batches_tracked", "lags")):
        return np.ones(shape, np.int64)
    if name.endswith("labels"):
        return np.arange(shape[0])
    if name.endswith("keys"):
        return np.append(np.arange(shape[0] - 1), 2**62)
    if name.endswith("thresholds"):
        return np.zeros(shape, np.float32)
    waves = np.sin(zlib.crc32(name.encode()) % 1000 + np.arange(np.prod(shape)) ** 2.0).reshape(
        shape
    )
    if "weight" in name.rpartition(".")[2] and (len(shape) > 1 or name == "weights"):
        return (2 * waves / np.sqrt(np.prod(shape[1:] or shape))).astype(np.float32)
    centred = name.endswith(("bias", "mean", "centre", "vectors")) or ".bias_" in name
    return (0.3 * waves + (0 if centred else 1)).astype(np.float32)


def rebuild(record, folder):
    manifest = record["manifest"]
    files = {file: text.encode() for file, text in record.get("texts", {}).items()}
    for file, shapes in record["tensors"].items():
        files[file] = safetensors.numpy.save({name: made_up(name, shapes[name]) for name in shapes})
    for file, content in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(content)
        manifest["sha256"][file] = hashlib.sha256(content).hexdigest()
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return zoo.load(folder).predict(INPUTS[manifest["task"]["kind"]])


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("formats/*.json")), ids=lambda p: p.stem
)
def test_a_released_format_still_opens(path, tmp_path):
    record = json.loads(path.read_text("utf-8"))
    assert np.ptp(record["scores"]) > 0.005
    np.testing.assert_allclose(rebuild(record, tmp_path)["score"], record["scores"], atol=1e-4)
