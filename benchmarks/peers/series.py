"""aeon's MiniRocket and dynamic time warping."""

import timeit

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.classification.distance_based import KNeighborsTimeSeriesClassifier
from aeon.transformations.collection.convolution_based import MiniRocket
from scipy import linalg, special
from sklearn.preprocessing import StandardScaler

from benchmarks.peers.problem import Problem, Scores

_PENALTIES = (1e2, 1e3, 1e4, 1e5)


def minirocket(problem: Problem) -> Scores:
    """10,000 kernels and a ridge. Its penalty is chosen on the validation groups, since aeon's
    leave-one-out would be misled by overlapping windows."""
    windows, train, known = problem.standardised(), problem.train, problem.known
    rocket = MiniRocket(n_jobs=problem.threads, random_state=0).fit(windows[:train])
    features = rocket.transform(windows).astype(np.float32, copy=False)
    features = StandardScaler(copy=False).fit(features[:train]).transform(features)
    target = np.eye(problem.classes)[problem.target] if problem.classes else problem.target
    root = np.sqrt(problem.weights)[:, None].astype(np.float32)
    mean = np.average(target[:train], axis=0, weights=problem.weights[:train])
    features -= np.average(features[:train], axis=0, weights=root[:train, 0] ** 2)
    x, y = features[:known] * root, (target - mean).reshape(known, -1).astype(np.float32) * root

    def solve(gram: np.ndarray, rows: int, penalty: float) -> np.ndarray:
        damped = gram + np.diag(np.full(len(gram), penalty, np.float32))
        factor = linalg.cho_factor(damped.T, overwrite_a=True, check_finite=False)
        return np.asarray(linalg.cho_solve(factor, x[:rows].T @ y[:rows]))

    def scores(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        found = rows @ weights + mean
        return np.asarray(special.softmax(4 * found, axis=1) if problem.classes else found[:, 0])

    gram = x[:train].T @ x[:train]
    tried = {penalty: solve(gram, train, penalty) for penalty in _PENALTIES}
    best = min(tried, key=lambda penalty: np.square(x[train:] @ tried[penalty] - y[train:]).sum())
    final = solve(gram + x[train:].T @ x[train:], known, best)
    return scores(features[train:known], tried[best]), scores(features[known:], final)


def nearest_by_dtw(problem: Problem) -> Scores:
    windows, train, known = problem.standardised(), problem.train, problem.known
    model = KNeighborsTimeSeriesClassifier(distance="dtw", n_jobs=problem.threads)
    return (
        model.fit(windows[:train], problem.target[:train]).predict_proba(windows[train:known]),
        model.fit(windows[:known], problem.target).predict_proba(windows[known:]),
    )


def time_minirocket(*arrays: np.ndarray) -> tuple[list[float], list[float]]:
    """Seconds to fit and predict, and the accuracy, for each of five seeds after a warm-up."""
    x_train, y_train, x_test, y_test, threads = arrays
    seconds, accuracies = [], []
    for seed in range(6):
        started = timeit.default_timer()
        model = MiniRocketClassifier(n_jobs=int(threads), random_state=seed).fit(x_train, y_train)
        accuracies.append(float(np.mean(model.predict(x_test) == y_test)))
        seconds.append(timeit.default_timer() - started)
    return seconds[1:], accuracies[1:]
