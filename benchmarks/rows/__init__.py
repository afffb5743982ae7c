"""What can be measured: a file for each, whose `measure(options)` gives tables."""

import importlib
import os

from benchmarks.common import Options
from benchmarks.pages import Table

ROWS = {
    "accuracy": "each task's default and its peers, on all folds",
    "checks": "real recordings that are refused, sound and spoilt",
    "training": "whole B4, and the headline command, beside the plain loop",
    "vru": "the vru command beside tsai",
    "modes": "the diary on unseen sources, beside the peers",
    "alarms": "events found and false alarms of the ready models on driving",
    "papers": "the papers' own comparisons, but for the VRU paper's",
    "stacks": "the VRU paper's stacks and its recipe",
    "arrays": "zoo.Classifier beside MiniRocket",
    "transfer": "the score against the labelled groups, with and without transfer",
    "prediction": "an hour of phone data, and one streamed window, beside pyts and timm",
    "lethality": "France's linked tables, Brazil's hot spots, and a million accidents",
    "startup": "the whole predict command on one trip, beside importing torch",
    "busy": "training with one of two cores taken, beside the same on both",
    "workers": "100 hours of driving on two workers, beside one",
    "archive": "time and memory for 100 and 1,000 hours of driving",
    "reading": "tables beside pandas",
    "interfaces": "each model's commands and Python calls, on an hour and on ten",
    "growth": "training on the usual simulated data, and on ten times as much",
    "day": "watch and predict on a day at 100 Hz",
    "models": "every model on every task: the zoo table",
    "gpu": "training beside the plain loop, and the papers' recipes; only if it is named",
}


def measure(row: str, options: Options) -> list[Table]:
    if row not in ("gpu", "stacks", "transfer"):  # the others are about a CPU
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    return list(importlib.import_module(f"benchmarks.rows.{row}").measure(options))
