"""From a ready model's recipe and its finished run to the folder that travels in the package."""

import hashlib
import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Self

import yaml
from pydantic import Field

from datamodules.errors import UserError
from datamodules.settings import Settings
from zoo.artifacts import borrowing, ready
from zoo.artifacts.folder import load_model
from zoo.artifacts.hub import require_impersonal
from zoo.artifacts.manifest import CARD, MANIFEST, read_manifest
from zoo.artifacts.probes import made_up_windows
from zoo.inference.model import Model
from zoo.reports import pages
from zoo.reports.summary import Summary
from zoo.runs import run_folder
from zoo.runtime.writing import replacing, write_json, write_text


class ReadyRecipe(Settings):
    """`zoo/artifacts/ready/NAME.yaml`.

    Args:
        about: what it tells, in one line.
        input: what it reads, in one line.
        overrides: as for `roadzoo train`, which gets `split.fold=all` too. They find the public
            data as `${oc.env:ROADZOO_DATA}/...`.
        data: for the card, in Markdown: the training data, with its credit.
        licences: the same, on the terms of that data.
        not_for: the same, on what the model must not be used for.
        sample: made-up input that the model must accept. Either overrides for `roadzoo simulate`,
            or the text of a CSV file.
    """

    about: str = Field(min_length=1)
    input: str = Field(min_length=1)
    overrides: tuple[str, ...] = Field(min_length=1)
    data: str = Field(min_length=1)
    licences: str = Field(min_length=1)
    not_for: str = Field(min_length=1)
    sample: tuple[str, ...] | str

    @classmethod
    def read(cls, name: str) -> Self:
        if name not in (known := recipe_names()):
            raise UserError(f"{ready.FOLDER} has no recipe {name}. It has: {', '.join(known)}.")
        try:
            return cls.check(yaml.safe_load((ready.FOLDER / f"{name}.yaml").read_bytes()), name)
        except yaml.YAMLError as error:
            raise UserError(f"{name}.yaml is not YAML: {' '.join(str(error).split())}") from None

    @property
    def sha256(self) -> str:
        """Of all that goes into the model's folder."""
        return hashlib.sha256(json.dumps(self.model_dump(exclude={"sample"})).encode()).hexdigest()


def recipe_names() -> list[str]:
    return sorted(path.stem for path in ready.FOLDER.glob("*.yaml"))


def package(name: str, recipe: ReadyRecipe, run: Path) -> Path:
    """Write the ready model from a finished run of all folds. If it is refused, nothing changes."""
    source, target = run / run_folder.MODEL, ready.FOLDER / name
    model, manifest = load_model(source, "cpu"), read_manifest(source)
    require_no_samples(name, model)
    for backbone, weights in borrowing.backbones(manifest.estimator):
        if weights != "imagenet":
            raise UserError(f"{name} took {backbone} from a file. It needs the published weights.")
    summary = Summary.read(run / run_folder.METRICS)
    score = f"{summary.in_brief()}, cross-validated on {summary.tested()}{summary.caveat}"
    listing = ready.Listing(recipe.about, recipe.input, score, recipe.sha256, probe_scores(model))
    with replacing(target) as partial:
        shutil.copytree(source, partial)
        manifest = borrowing.leave_out(partial, manifest).model_copy(update={"plain_input": True})
        write_json(manifest.plain(), partial / MANIFEST)
        write_json(asdict(listing), partial / ready.LISTING)
        values = {"name": name, "recipe": recipe, "manifest": manifest}
        card = pages.render("ready_card.md", summary=summary, model=model, **values)
        write_text(card, partial / CARD)
        for file in (MANIFEST, CARD):
            require_impersonal(f"{name}'s {file}", (partial / file).read_text("utf-8"))
        others = [ready.FOLDER / other for other in ready.names() if other != name]
        require_room([partial, *others])
    return target


def probe_scores(model: Model) -> list[float]:
    """The estimator's own scores of made-up windows within the training data's ranges."""
    sampler = model.sampler
    ranges = sampler.profile.channels.items() if sampler.profile else ()
    usual = {name: ((r.low + r.high) / 2, (r.high - r.low) / 8) for name, r in ranges}
    windows = made_up_windows(sampler.fitted, getattr(sampler, "length", 1), usual)
    return list(model.estimator.predict(windows).ravel().round(6).tolist())


def require_no_samples(name: str, model: Model) -> None:
    if held := " and ".join(model.estimator.training_samples()):
        raise UserError(f"{name} holds {held}. A ready model may hold no training sample.")


def require_room(folders: list[Path]) -> None:
    if (size := sum(map(ready.size_bytes, folders))) > ready.MOST_BYTES:
        raise UserError(
            f"The ready models take {size / 1e6:.2f} MB together, and the limit is "
            f"{ready.MOST_BYTES / 1e6:g} MB."
        )
