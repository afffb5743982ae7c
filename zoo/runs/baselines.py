"""The simpler predictors that every run shows beside its model."""

import numpy as np

from zoo.config import recipe
from zoo.estimators import Rival, build_estimator
from zoo.runtime.cache import digest
from zoo.runtime.context import Context
from zoo.tasks import Prepared


def baselines(data: Prepared, context: Context) -> dict[str, Rival]:
    """Simpler things, fitted on the training groups."""
    config = {"task": {"kind": data.task.kind}} | recipe(data.task.kind, "baseline")
    parts = data.validation, data.test
    tested = {"test": data.test} | ({} if data.further is None else {"further": data.further})

    def boost() -> dict[str, np.ndarray]:
        boosting = build_estimator(config)
        unseen = boosting.fit(data.train, data.validation, context)
        return {"validation": unseen} | {k: boosting.predict(part) for k, part in tested.items()}

    def key() -> str:
        contents: list[object] = [
            piece for part in (data.train, *parts) for piece in (part.ends, part.target)
        ]
        contents += [] if data.further is None else data.further.identity
        return digest("baseline", config, context.seed, *data.train.identity, *contents)

    rules = [data.task.rules(part) for part in parts]
    target, classes = data.train.target, data.train.classes
    usual = np.bincount(target, minlength=classes) / len(target) if classes else target.mean()
    return {
        "boosting": Rival(**context.cache.arrays(key, boost)),
        **{name: Rival(scores, rules[1][name]) for name, scores in rules[0].items()},
        "constant": Rival(*(np.repeat([usual], len(part), axis=0) for part in parts)),
    }
