"""LightGBM with small trees and early stopping, on window statistics or on a table's columns."""

from typing import Any

import lightgbm
import numpy as np

from benchmarks.peers.problem import Problem, Scores


def boosting(problem: Problem) -> Scores:
    table = problem.windows.shape[2] == 1
    features = problem.windows[..., 0] if table else _statistics(problem.windows)
    train, known = problem.train, problem.known
    kind = lightgbm.LGBMClassifier if problem.classes else lightgbm.LGBMRegressor

    def fit(rows: int, trees: int, **options: Any) -> Any:
        model = kind(
            n_estimators=trees,
            learning_rate=0.03,
            num_leaves=15,
            min_child_samples=min(50, train // 40),
            colsample_bytree=0.5 if table else 0.3,
            n_jobs=problem.threads,
            verbose=-1,
        )
        options["categorical_feature"] = problem.categorical if table else []
        return model.fit(features[:rows], problem.target[:rows], problem.weights[:rows], **options)

    first = fit(
        train,
        1000,
        eval_set=[(features[train:known], problem.target[train:])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    second = fit(known, first.best_iteration_)
    method = "predict_proba" if problem.classes else "predict"
    return getattr(first, method)(features[train:known]), getattr(second, method)(features[known:])


def _statistics(windows: np.ndarray) -> np.ndarray:
    """Over the whole window and over its ever shorter ends."""
    columns = [windows[..., -1]]
    for share in (1, 2, 4, 10, 25):
        end = windows[..., -max(2, windows.shape[2] // share) :]
        columns += [end.mean(2), end.std(2), end.min(2), end.max(2), end[..., -1] - end[..., 0]]
        columns.append(abs(np.diff(end)).mean(2))
    return np.concatenate(columns, axis=1)
