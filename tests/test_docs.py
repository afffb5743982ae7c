"""The manual's commands and links."""

import argparse
import re
import shlex
from pathlib import Path

import pytest

from zoo import config
from zoo.library.preparation import Preparation
from zoo.library.recipes import estimator_for

from conftest import ROOT, scores

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").replace("python train.py", "roadzoo train")
    found = (line.rpartition("| ")[2] for line in lines.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in found if line.startswith("roadzoo")]


def test_the_walk_from_logs_to_a_model(roadzoo):
    for command in commands(ROOT / "docs/start.md"):
        assert (result := roadzoo(*command)).code == 0, result.err
    assert min(scores(run)["macro_f1"] for run in ("first", "tuned")) > 0.7


class Parsed(Exception):
    pass


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem
)
def test_every_other_command_is_accepted(roadzoo, monkeypatch, page):
    """Most need data that is not here, so they go as far as they can without it."""
    for name in ("parse_args", "parse_intermixed_args"):

        def parse(self, arguments, original=getattr(argparse.ArgumentParser, name)):  # noqa: B008
            options = original(self, arguments)
            if self.prog != "roadzoo":
                raise Parsed
            return options

        monkeypatch.setattr(argparse.ArgumentParser, name, parse)
    for name, *words in commands(page):
        if name != "train":
            with pytest.raises(Parsed):
                roadzoo(name, *words)
            continue
        for overrides in config.expand([word for word in words if word != "-m"]):
            settings, names = config.compose_named(overrides)
            if names["model"] != "finetune":  # which opens its starting model
                assert Preparation(settings).task.kind == names["task"]
                assert estimator_for(settings)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = Path(page.parent, target) if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings
            ]
