"""`roadzoo publish`: a model folder to the Hugging Face Hub, privately unless asked."""

from pathlib import Path

import zoo
from zoo import UserError
from zoo.cli import parser_for


def main(arguments: list[str]) -> int:
    parser = parser_for("publish")
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model folder")
    parser.add_argument("repository", metavar="OWNER/NAME")
    parser.add_argument("--public", action="store_true", help="let anyone see it")
    parser.add_argument(
        "--with-training-samples",
        action="store_true",
        help="publish even a model that holds some, such as templates or support vectors",
    )
    parser.add_argument("--dry-run", action="store_true", help="only say what would be sent")
    options = parser.parse_args(arguments)

    from zoo.artifacts import hub

    repository, revision = hub.parse(options.repository)
    if revision:
        raise UserError("A model is published to the main branch. Leave the revision out.")
    model = zoo.load(options.model, "cpu")
    held = " and ".join(model.estimator.training_samples())
    if held and not options.with_training_samples:
        raise UserError(
            f"This model holds {held}. If they may go out, add --with-training-samples."
        )
    files = hub.contents(options.model.expanduser(), model, repository)
    print(f"For {repository}, {'in public' if options.public else 'in private'}:")
    for name, content in files.items():
        size = content.stat().st_size if isinstance(content, Path) else len(content)
        print(f"  {name} ({size / 1e6:.2f} MB)")
    print("They name the training data's columns, categories and classes, and hold its statistics.")
    if held:
        print(f"They hold {held}.")
    if not options.dry_run:
        commit = hub.upload(files, repository, options.public)
        print(f"Published. To use it: roadzoo predict hf://{repository}@{commit} INPUT")
    return 0
