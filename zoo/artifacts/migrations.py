"""Manifests of earlier formats, rewritten in memory as the current one. Files stay as they are."""

from collections.abc import Callable
from typing import Any

from datamodules import units
from datamodules.derived import FORMULAS
from datamodules.readers.logs import CORE_MOTION
from datamodules.recordings import CATEGORY
from datamodules.signals import AXES, KNOWN

Content = dict[str, Any]


def _from_1(manifest: Content) -> Content:
    """Format 2 has several kinds of sampler, and makes boosting a classifier on an encoder."""
    classes = len(manifest["task"].get("names", ()))

    def node(old: Content) -> Content:
        if old["kind"] != "boosting":
            return old | {"children": [node(child) for child in old["children"]]}
        params = old["params"]
        classifier = params["model"] | {
            "kind": "boosting",
            "l2": 0.0,
            "random_cuts": False,
            "refit": False,
        }
        encoded = {"encoder": params["encoder"], "length": params["length"], "kept": None}
        return {
            "kind": "tabular",
            "params": {"classifier": classifier, "classes": classes},
            "children": [{"kind": "encoded", "params": encoded}],
        }

    sampler = manifest["sampler"] | {"kind": "windows", "train_stride_s": None}
    return manifest | {"sampler": sampler, "estimator": node(manifest["estimator"])}


def _from_2(manifest: Content) -> Content:
    """Format 3 converts the units of vehicle signals and the signs of iOS, which 2 ignored.

    A model must go on getting its numbers as it did in training. The sampler now derives the
    signals of the lead that the 100-Car reader gave.
    """
    reader, sampler = manifest["reader"], manifest["sampler"]
    if reader["kind"] == "hundred_car":
        marked = [c | {"derived": c["name"] in FORMULAS} for c in sampler["signals"]["channels"]]
        signals = sampler["signals"] | {"channels": marked}
        return manifest | {"sampler": sampler | {"signals": signals}}
    if reader["kind"] != "recordings":
        return manifest

    def unit(name: str, written: str | None) -> str | None:
        if name not in KNOWN or name in AXES or written == CATEGORY:
            return written
        if written and units.size(written, KNOWN[name].quantity):
            return written
        return KNOWN[name].unit if manifest["simulated"] else units.AS_RECORDED

    channels = [c | {"unit": unit(c["name"], c["unit"])} for c in sampler["signals"]["channels"]]
    kept = {
        name: stated for name, stated in reader["units"].items() if unit(name, stated) == stated
    }
    unturned = any(CORE_MOTION.search(header or "") for header in reader["columns"].values())
    return manifest | {
        "reader": reader | {"units": kept, "table_platform": "android" if unturned else None},
        "sampler": sampler | {"signals": sampler["signals"] | {"channels": channels}},
    }


_STEPS: list[Callable[[Content], Content]] = [_from_1, _from_2]
FORMAT_VERSION = len(_STEPS) + 1


def migrate(manifest: Content) -> Content:
    for step in _STEPS[manifest["format_version"] - 1 :]:
        manifest = step(manifest)
    return manifest
