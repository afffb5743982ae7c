"""Manifests of earlier formats, rewritten in memory as the current one. Files stay as they are."""

from collections.abc import Callable
from typing import Any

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


_STEPS: list[Callable[[Content], Content]] = [_from_1]
FORMAT_VERSION = len(_STEPS) + 1


def migrate(manifest: Content) -> Content:
    for step in _STEPS[manifest["format_version"] - 1 :]:
        manifest = step(manifest)
    return manifest
