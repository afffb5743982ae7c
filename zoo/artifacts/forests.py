"""Random forests in a model folder: skops files, of which only a fixed list of types is loaded."""

from pathlib import Path
from typing import Any

import numpy as np
import skops.io
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from datamodules.errors import UserError

FOREST = "forest.skops"
_TRUSTED = ["sklearn.tree._tree.Tree"]


def forest_scores(forest: Any, features: np.ndarray, classes: int) -> np.ndarray:
    """Values, or a probability for every class, even one that the forest never saw."""
    if features.shape[1] != forest.n_features_in_:
        raise UserError("The forest does not fit its features: the model is damaged.")
    # Straight from the trees: for one window, the forest's own checks take twenty times as long.
    rows = np.ascontiguousarray(features, np.float32)
    trees = forest.estimators_
    mean = np.asarray(sum(tree.tree_.predict(rows) for tree in trees)) / len(trees)
    if not classes:
        return mean[:, 0]
    chances = np.zeros((len(features), classes))
    chances[:, forest.classes_] = mean
    return chances


def save_forest(forest: Any, path: Path) -> None:
    vars(forest).pop("_sample_weight", None)  # it would tell the class of each training row
    skops.io.dump(forest, path, compression=8)  # deflate


def load_forest(path: Path) -> Any:
    if foreign := set(skops.io.get_untrusted_types(file=path)) - set(_TRUSTED):
        raise UserError(f"{path} holds {', '.join(sorted(foreign))}, which roadzoo never loads.")
    forest = skops.io.load(path, trusted=_TRUSTED)
    if type(forest) not in (RandomForestClassifier, RandomForestRegressor) or not all(
        _is_sound(tree.tree_, forest.n_features_in_) for tree in forest.estimators_
    ):
        raise UserError(f"{path} is not a sound random forest.")
    return forest


def _is_sound(tree: Any, features: int) -> bool:
    """scikit-learn follows a tree's positions without checking them."""
    inner = np.flatnonzero(tree.children_left != -1)
    children = np.stack([tree.children_left[inner], tree.children_right[inner]])
    known = (tree.feature[inner] >= 0) & (tree.feature[inner] < features)
    sized = 0 < tree.node_count <= tree.capacity
    return bool(sized and known.all() and ((children > inner) & (children < tree.node_count)).all())
