"""Random forests as plain arrays, so that a saved one depends on no version of scikit-learn."""

import io
import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors.numpy

from datamodules.errors import UserError

_FILE, _EARLIER_FILE = "forest.safetensors", "forest.skops"
_WALKS_AT_ONCE = 2**16  # few enough to stay in the processor's cache
_STEPS_AT_ONCE = 4  # before the walks that have reached a leaf are taken out


class _Tree(NamedTuple):
    """One tree as scikit-learn numbers its nodes. A leaf has the children -1."""

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    values: np.ndarray  # (nodes, 1, outputs)


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees in one numbering: first the splits, then the leaves."""

    width: np.ndarray  # (1,) the number of features
    min_leaf: np.ndarray  # (1,) the setting that the forest was grown with
    labels: np.ndarray  # (outputs,) the classes that it saw; empty for a regression
    roots: np.ndarray  # (trees,)
    feature: np.ndarray  # (splits,)
    threshold: np.ndarray  # (splits,) a larger value goes right
    missing_right: np.ndarray  # (splits,)
    children: np.ndarray  # (splits, 2) left and right
    values: np.ndarray  # (leaves, outputs)

    @classmethod
    def of(cls, forest: Any) -> Self:
        """From a fitted random forest of scikit-learn."""
        trees = [
            _Tree(
                tree.children_left,
                tree.children_right,
                tree.feature,
                tree.threshold,
                tree.missing_go_to_left,
                tree.value,
            )
            for tree in (estimator.tree_ for estimator in forest.estimators_)
        ]
        labels = getattr(forest, "classes_", ())
        return cls._joined(trees, forest.n_features_in_, forest.min_samples_leaf, labels)

    @classmethod
    def of_lightgbm(cls, dump: dict[str, Any]) -> Self:
        """From `Booster.dump_model`. The sum of the leaves' values is its raw score."""
        trees, outputs = [], np.eye(dump["num_tree_per_iteration"])
        for number, tree in enumerate(dump["tree_info"]):
            nodes, rows = [tree["tree_structure"]], []
            for node in nodes:  # which grows meanwhile
                value = [node.get("leaf_value", 0) * outputs[number % len(outputs)]]
                if "leaf_value" in node:
                    rows.append((-1, -1, 0, 0.0, False, value))
                    continue
                split = node["split_feature"], node["threshold"], node["default_left"]
                rows.append((len(nodes), len(nodes) + 1, *split, value))
                nodes += [node["left_child"], node["right_child"]]
            trees.append(_Tree._make(map(np.array, zip(*rows, strict=True))))
        return cls._joined(trees, dump["max_feature_idx"] + 1, 0, ())

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / _FILE
        if path.exists():
            trees = cls(**safetensors.numpy.load(path.read_bytes()))
        else:
            trees = cls._from_skops(path := folder / _EARLIER_FILE)
        if not trees._is_sound():
            raise UserError(f"{path} is not a sound random forest.")
        return trees

    def save(self, folder: Path) -> None:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        (folder / _FILE).write_bytes(safetensors.numpy.save(arrays))

    def scores(self, features: np.ndarray, classes: int) -> np.ndarray:
        """(rows,) values, or (rows, classes) probabilities: 0 for a class that it never saw."""
        if features.shape[1] != self.width[0]:
            raise UserError("The forest does not fit its features: the model is damaged.")
        features = np.ascontiguousarray(features, np.float32)
        total = np.zeros((len(features), self.values.shape[1]))
        for start in range(0, len(features), count := _WALKS_AT_ONCE // 16):
            rows = features[start : start + count]
            for first in range(0, len(self.roots), trees := _WALKS_AT_ONCE // len(rows)):
                leaves = self._leaves(rows, self.roots[first : first + trees])
                total[start : start + count] += self.values.take(leaves, 0).sum(0, dtype=float)
        if not classes:
            return total[:, 0] / len(self.roots)
        probabilities = np.zeros((len(features), classes))
        probabilities[:, self.labels] = total / len(self.roots)
        return probabilities

    def _leaves(self, rows: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """(roots, rows) the leaf that each row reaches. All walk down one level at a time."""
        feature, threshold, missing_right, children = self.nodes
        cells, has_missing, splits = rows.ravel(), np.isnan(rows).any(), len(self.feature)
        reached = node = np.repeat(roots.astype(np.intp), len(rows))
        row_start = np.tile(np.arange(len(rows)) * rows.shape[1], len(roots))
        walking = np.arange(len(node))
        while len(node):
            for _ in range(_STEPS_AT_ONCE):
                value = cells.take(feature.take(node) + row_start)
                right = value > threshold.take(node)
                if has_missing:
                    right |= np.isnan(value) & missing_right.take(node)
                node = children.take(2 * node + right)
            reached[walking] = node
            going = np.flatnonzero(node < splits)
            node, row_start, walking = node.take(going), row_start.take(going), walking.take(going)
        return reached.reshape(len(roots), len(rows)) - splits

    @cached_property
    def nodes(self) -> tuple[np.ndarray, ...]:
        """The splits' arrays, extended to the leaves. A leaf is its own child."""
        leaves = len(self.values)
        loops = np.arange(leaves).repeat(2) + len(self.feature)
        splits = self.feature.astype(np.intp), self.threshold, self.missing_right
        children = np.concatenate([self.children.ravel(), loops], dtype=np.intp)
        return *(np.pad(array, (0, leaves)) for array in splits), children

    def _is_sound(self) -> bool:
        """Every walk must end at a leaf, and read only its own row."""
        splits = len(self.feature)
        nodes = splits + len(self.values)
        return bool(
            len(self.roots)
            and ((self.roots >= 0) & (self.roots < nodes)).all()
            and ((self.feature >= 0) & (self.feature < self.width)).all()
            and ((self.children > np.arange(splits)[:, None]) & (self.children < nodes)).all()
        )

    @classmethod
    def _joined(cls, trees: Sequence[_Tree], width: int, min_leaf: int, labels: Any) -> Self:
        sizes = [len(tree.left) for tree in trees]
        starts = np.cumsum([0, *sizes[:-1]])
        nodes = _Tree(*map(np.concatenate, zip(*trees, strict=True)))
        split = nodes.left != -1
        number = np.where(split, split.cumsum(), split.sum() + (~split).cumsum()) - 1
        children = np.stack([nodes.left, nodes.right], 1) + starts.repeat(sizes)[:, None]
        # Rounded down, a threshold divides float32 values exactly as it did in float64.
        exact = nodes.threshold[split]
        nearest = exact.astype(np.float32)
        return cls(
            width=np.array([width]),
            min_leaf=np.array([min_leaf]),
            labels=np.array(labels, np.int32),
            roots=number[starts].astype(np.int32),
            feature=nodes.feature[split].astype(np.int32),
            threshold=np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest),
            missing_right=nodes.missing_left[split] == 0,
            children=number[children[split]].astype(np.int32),
            values=nodes.values[~split, 0].astype(np.float32),
        )

    @classmethod
    def _from_skops(cls, path: Path) -> Self:
        """Formats 1 and 2: a zip of arrays with an index in JSON. None of its objects is built."""
        with zipfile.ZipFile(path) as archive:

            def attributes(entry: dict[str, Any]) -> Any:
                return entry["content"]["content"]

            def read(entry: dict[str, Any]) -> Any:
                if "file" not in entry:
                    return json.loads(entry["content"])
                return np.load(io.BytesIO(archive.read(entry["file"])), allow_pickle=False)

            forest, trees = attributes(json.loads(archive.read("schema.json"))), []
            columns = "left_child", "right_child", "feature", "threshold", "missing_go_to_left"
            for estimator in forest["estimators_"]["content"]:
                tree = attributes(attributes(estimator)["tree_"])
                nodes = read(tree["nodes"])
                trees.append(
                    _Tree._make([*(nodes[name] for name in columns), read(tree["values"])])
                )
            width, min_leaf = read(forest["n_features_in_"]), read(forest["min_samples_leaf"])
            labels = read(forest["classes_"]) if "classes_" in forest else ()
        return cls._joined(trees, width, min_leaf, labels)
