"""The measured tables, in the docs and behind `roadzoo list`. Nothing is timed here."""

import shlex

import pytest

from benchmarks.pages import Table
from zoo import config
from zoo.config import catalogue
from zoo.config.groups import models_for

from conftest import ROOT


def test_a_table_takes_new_rows_and_drops_those_of_another_machine(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- measured: speed -->\n<!-- end -->\nafter\n")

    def publish(machine, **times):
        rows = [{"work": work, "time": time} for work, time in times.items()]
        Table("speed", rows, machine).publish(tmp_path)
        lines = page.read_text().splitlines()
        assert (lines[0], lines[-1], lines[-3]) == ("before", "after", f"*{machine}.*")
        return [line for line in lines if line.startswith("|")][2:]

    assert publish("one", a="1", b="") == ["| a | 1 |", "| b |  |"]
    assert publish("one", c="3", a="4") == ["| a | 4 |", "| b |  |", "| c | 3 |"]
    assert publish("two", b="5") == ["| b | 5 |"]
    with pytest.raises(LookupError, match="no_such"):
        Table("no_such", [{"work": "a"}], "one").publish(tmp_path)


@pytest.mark.parametrize("task", catalogue.read())
def test_list_shows_the_measured_models_as_the_docs_do_with_a_command_that_composes(roadzoo, task):
    table, shown = catalogue.read()[task], roadzoo("list", task).out
    own = [row for row in table.rows if not row.model.startswith("peer")]
    assert {row.model for row in own} <= set(models_for(task))
    page = (ROOT / "docs/zoo.md").read_text("utf-8")
    for line, cells in zip(shown.splitlines(), table.cells(), strict=False):
        assert line.split() == " ".join(cells).split()
        assert f"| {' | '.join(cells)} |" in page
    for row in (row for row in own if row.overrides or row.model == "best"):
        words = shlex.split(f"{table.command.removesuffix('best')}{row.model} {row.overrides}")[3:]
        assert config.compose_named(config.expand(words)[0])[1]["model"] == row.model
