"""`roadzoo evaluate`: a trained model's scores on new labelled data."""

import json
from collections import Counter
from dataclasses import asdict

import zoo
from zoo.cli import data_settings, parser_for


def main(arguments: list[str]) -> int:
    parser = parser_for("evaluate")
    parser.add_argument(
        "model", metavar="MODEL", help="a model folder, or hf://OWNER/NAME[@REVISION]"
    )
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="what data.path would be; then any data.KEY=VALUE",
    )
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    options = parser.parse_intermixed_args(arguments)
    settings, inputs = data_settings(options.inputs)
    if len(inputs) != 1:
        parser.error("name one INPUT")

    from zoo.progress import Progress
    from zoo.scoring import cells

    model, progress, notes = zoo.load(options.model, options.device), Progress(), Counter[str]()
    with progress.bar("Scoring"):
        scores = model.evaluate(inputs[0], notes=notes, **settings)
    progress.list_notes(notes)
    if options.json:
        print(json.dumps({name: asdict(score) for name, score in scores.items()}, indent=2))
    else:
        print(f"{model.task.kind}{model.task.caveat}, on {inputs[0]}")
        for name, text in zip(scores, cells(scores, scores), strict=True):
            print(f"  {model.task.headings[name]:26}{text}")
    progress.say(
        "These scores hold only if none of this data, nor its people or vehicles, was trained on."
    )
    return 0
