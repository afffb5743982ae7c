"""`roadzoo evaluate`: a trained model's scores on new labelled data."""

import json
import sys
from collections import Counter
from dataclasses import asdict

import zoo
from zoo.cli import MODEL_HELP, add_alarm_rate, data_settings, parser_for


def main(arguments: list[str]) -> int:
    parser = parser_for("evaluate")
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="what data.path would be; then any data.KEY=VALUE",
    )
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    parser.add_argument(
        "--ordinary", action="store_true", help="nothing happened in these logs: count false alarms"
    )
    add_alarm_rate(parser)
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    options = parser.parse_intermixed_args(arguments)
    settings, inputs = data_settings(options.inputs)
    if len(inputs) != 1:
        parser.error("name one INPUT")

    from zoo.inference.evaluation import TRAINED_ON
    from zoo.inference.model import SIMULATED
    from zoo.runtime.progress import Progress
    from zoo.tasks.scoring import cells

    model, progress, notes = zoo.load(options.model, options.device), Progress(), Counter[str]()
    model = model.reading(options.alarms_per_hour)
    with progress.bar("Scoring"):
        scores = model.evaluate(inputs[0], notes=notes, ordinary=options.ordinary, **settings)
    progress.list_notes(notes)
    if options.json:
        marks = {"simulated": model.simulated, "trained_on": notes[TRAINED_ON]}
        marks = {name: value for name, value in marks.items() if value}
        print(json.dumps({name: asdict(value) | marks for name, value in scores.items()}, indent=2))
    else:
        print(f"{model.task.kind}{model.task.caveat}, on {inputs[0]}")
        for name, text in zip(scores, cells(scores, scores), strict=True):
            print(f"  {model.task.headings[name]:26}{text}")
    remarks = [SIMULATED] if model.simulated else []
    if notes[TRAINED_ON]:
        remarks.append("The model was trained on some of this data, so these scores are too high.")
    else:
        remarks.append("The scores hold only if none of these people or vehicles was trained on.")
    print(*remarks, sep="\n", file=sys.stderr if options.json else sys.stdout)
    return 0
