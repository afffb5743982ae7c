"""The run's report and the model card."""

import re
from collections.abc import Sequence

import jinja2

from zoo.inference.model import Model
from zoo.reports.figures import Figure
from zoo.reports.summary import Summary
from zoo.version import __version__

_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "²": r"\textsuperscript{2}",
    # At the start of a row, these would be read as a part of the line break before it.
    "[": "{[}",
    "*": "{*}",
}


def report(summary: Summary, model: Model, figures: Sequence[Figure]) -> str:
    """One HTML page that loads nothing."""
    return render("report.html", summary=summary, model=model, figures=figures)


def card(summary: Summary, model: Model) -> str:
    """Markdown. It names no group, recording or path."""
    return render("card.md", summary=summary, model=model)


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("zoo.reports"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["literal"] = _literal
    environment.filters["latex"] = _latex
    return environment.get_template(template).render(version=__version__, **values)


def _literal(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*\[\]<>|&!#~$]|(?<!\w)_)", r"\\\1", " ".join(text.split()))


def _latex(text: str) -> str:
    """Text that LaTeX shows as it is, but for minus signs, which get their proper length."""
    escaped = " ".join(text.split()).translate(str.maketrans(_LATEX))
    return re.sub(r"(?<![\w=-])-(?=\d)", "$-$", escaped)
