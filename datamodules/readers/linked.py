"""Tables of roads, vehicles and persons, which a key joins to a table of accidents."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datamodules.errors import UserError
from datamodules.recordings import Categories, Notes
from datamodules.settings import Settings
from datamodules.tables.cells import Table, plain_code
from datamodules.windows import PART

MOST_CODES = 64  # of a column that is counted; one with more is a number, or names single rows
_USUAL_NAMES = {"vehicles": "v[eé]h[ií]c|ve[ií]c", "people": "person|people|casualt|usager|victim"}


class Layout(Settings):
    """One kind of table. A file is of the kind whose columns it has most of."""

    columns: tuple[str, ...]  # the only ones that may become inputs
    many: bool = False  # whether an accident has several rows, which are then counted


@dataclass(frozen=True)
class Linked:
    """The rows of a table of vehicles or persons, of which each belongs to one accident."""

    table: Table
    owner: np.ndarray  # (rows,) the accident's row
    accidents: int

    def total(self, weights: np.ndarray) -> np.ndarray:
        """(accidents,) the sum over each one's rows. NaN: none of its rows has a value."""
        known = ~np.isnan(weights)
        sums = np.bincount(self.owner[known], weights[known], self.accidents)
        present = np.bincount(self.owner[known], minlength=self.accidents) > 0
        return np.where(present, sums, np.nan).astype(np.float32)

    def counts(self, name: str, cells: Categories) -> dict[str, np.ndarray]:
        """For each code, how many of an accident's rows have it. Half precision spares memory."""
        sizes = np.bincount(cells.codes + 1, minlength=len(cells.names) + 1)[1:]
        start = 0 * self.total(np.ones(len(self.owner)))
        found = {}
        for code in np.argsort(-sizes)[: min(4 * MOST_CODES, np.count_nonzero(sizes))]:
            counts = np.bincount(self.owner[cells.codes == code], minlength=self.accidents)
            found[f"{name}{PART}{cells.names[code]}"] = (start + counts.clip(max=2048)).astype("f2")
        return dict(sorted(found.items())) or {f"{name}{PART}": start.astype("f2")}

    def extremes(self, name: str, values: np.ndarray) -> dict[str, np.ndarray]:
        found = {}
        for end, choose in (("lowest", np.fmin), ("highest", np.fmax)):
            found[f"{name}{PART}{end}"] = column = np.full(self.accidents, np.nan, np.float32)
            choose.at(column, self.owner, values)
        return found

    def marks_deaths(self, cells: Categories, fatal: np.ndarray) -> bool:
        """Whether some value, or having any value, occurs almost only in fatal accidents."""
        least = np.clip((fatal == 1).sum() / 20, 5, 10)
        for codes in (cells.codes + 1, (cells.codes >= 0).astype(int)):
            pairs = np.unique(codes.astype(np.int64) * self.accidents + self.owner)
            code, accident = np.divmod(pairs, self.accidents)
            accidents, deadly = np.bincount(code), np.bincount(code, fatal[accident] == 1)
            if ((deadly >= 0.9 * accidents) & (deadly >= least)).any():
                return True
        return False


@dataclass(frozen=True)
class Joined(Table):
    """A row for each accident, and the tables that have several."""

    linked: Mapping[str, Linked] = field(default_factory=dict)
    layouts: Mapping[str, Layout] = field(default_factory=dict)  # of the tables that were there

    def holder(self, name: str) -> Linked | None:
        """The linked table from which this column is taken."""
        having = (
            rows
            for kind, rows in self.linked.items()
            if name in rows.table and name in self.layouts[kind].columns
        )
        return next(having, None)

    def having(self, name: str) -> Table:
        """Itself, unless only a linked table has this column."""
        rows = None if name in self else self.holder(name)
        return rows.table if rows else self


def stacked(tables: Sequence[Table], where: str) -> Table:
    """One under the other. A column that a table lacks is empty there."""
    joined = pa.concat_tables([table.columns for table in tables], promote_options="default")
    filled = [column.fill_null("") if column.null_count else column for column in joined.columns]
    headers = {name: header for table in tables for name, header in table.headers.items()}
    return Table(where, pa.table(filled, joined.column_names), headers)


def find_layouts(
    tables: Sequence[Table], key: Sequence[str], roles: Collection[str], shared: str
) -> dict[str, Layout]:
    """The kinds among these tables, the accidents first. Only `shared` may belong to two."""
    kinds: list[tuple[Table, set[str], bool]] = []
    for table in tables:
        names = set(table.names) - {*key}
        if not any(2 * len(names & other) > len(names | other) for _, other, _ in kinds):
            keys = _keys(table, key).drop_null()
            kinds.append((table, names, len(keys.unique()) < 0.99 * len(keys)))
    kinds.sort(key=lambda kind: (kind[2], -len(kind[1] & {*roles}), -len(kind[1])))
    layouts: dict[str, Layout] = {}
    taken = {*key}
    for table, _, many in kinds:
        stem = "_".join(re.findall(r"[^\W\d_]+", Path(table.where).stem.casefold())) or "table"
        usual = (name for name, words in _USUAL_NAMES.items() if re.search(words, stem))
        name = next(usual, stem) if layouts else "accidents"
        columns = [column for column in table.names if column not in taken - {shared}]
        unique = name if name not in layouts else f"{stem}_{len(layouts)}"
        layouts[unique] = Layout(columns=tuple(columns), many=many and bool(layouts))
        taken |= {*columns}
    return layouts


def join(
    tables: Sequence[Table],
    key: Sequence[str],
    layouts: Mapping[str, Layout],
    where: str,
    notes: Notes,
) -> Joined:
    """The first of the `layouts` is that of the accidents. Its rows keep their order."""
    kinds = _sorted_by_kind(tables, layouts, notes)
    if (first := next(iter(layouts))) not in kinds:
        wanted = ", ".join(layouts[first].columns[:6])
        raise UserError(f"{where} holds no table of accidents, with columns such as {wanted}.")
    accidents = stacked([_without_footer(table, key, notes) for table in kinds.pop(first)], where)
    keys = _keys(accidents, key)
    if len(counts := pc.value_counts(keys.drop_null())) < len(keys) - keys.null_count:
        twice = counts.filter(pc.greater(counts.field("counts"), 1))[0]["values"]
        raise UserError(
            f"{where} has accident {str(twice)[:40]} more than once, so its other tables cannot be "
            "joined. Remove the repeats or, if numbers start again each year, add the year to the "
            "key: 'data.key=[YEAR,NUMBER]'."
        )
    columns = dict(zip(accidents.names, accidents.columns.columns, strict=True))
    headers, linked = dict(accidents.headers), {}
    for kind, parts in kinds.items():
        table = stacked(parts, parts[0].where if len(parts) == 1 else f"{where} ({kind})")
        owner = pc.index_in(_keys(table, key), keys, skip_nulls=True).fill_null(-1).to_numpy()
        if not (matched := owner >= 0).any():
            raise UserError(
                f"No row of {table.where} has the {', '.join(key)} of an accident. Check data.key, "
                "and that all tables are of the same years."
            )
        owners, first_rows = np.unique(owner[matched], return_index=True)
        notes[f"rows of {kind} without an accident left out"] += int((~matched).sum())
        notes[f"accidents without a row of {kind}"] += len(accidents) - len(owners)
        rows = table.columns if matched.all() else table.columns.filter(matched)
        headers = {**table.headers, **headers}
        if layouts[kind].many:
            linked[kind] = Linked(Table(table.where, rows), owner[matched], len(accidents))
            continue
        notes[f"further rows of {kind} for one accident left out"] += len(rows) - len(owners)
        source = np.full(len(accidents), -1)
        source[owners] = first_rows
        for name in (name for name in table.names if name not in columns):
            columns[name] = rows[name].take(pa.array(source, mask=source < 0)).fill_null("")
    present = {kind: layouts[kind] for kind in layouts if kind in (first, *kinds)}
    return Joined(where, pa.table(columns), headers, linked=linked, layouts=present)


def _sorted_by_kind(
    tables: Sequence[Table], layouts: Mapping[str, Layout], notes: Notes
) -> dict[str, list[Table]]:
    kinds: dict[str, list[Table]] = {}
    for table in tables:
        shares = {
            kind: len({*layout.columns} & {*table.names}) / (len(layout.columns) or 1)
            for kind, layout in layouts.items()
        }
        if shares[best := max(shares, key=shares.__getitem__)]:
            kinds.setdefault(best, []).append(table)
        else:
            notes[f"table {Path(table.where).name} left out: it has other columns"] = 1
    return {kind: kinds[kind] for kind in layouts if kind in kinds}


def _without_footer(table: Table, key: Sequence[str], notes: Notes) -> Table:
    """People add sums below a table. Those rows have no key."""
    keyed = np.flatnonzero(pc.utf8_length(pc.utf8_trim_whitespace(table.columns[key[-1]])))
    rows = keyed[-1] + 1 if len(keyed) else len(table)
    notes["closing rows without a key left out"] += int(len(table) - rows)
    return Table(table.where, table.columns[:rows], table.headers)


def _keys(table: Table, key: Sequence[str]) -> pa.Array:
    """Null where a part is empty. A spreadsheet may have made 007 into 7, or 7 into 7.0."""
    parts = []
    for name in key:
        cells = table.categories(name, lambda cell: plain_code(cell).upper().lstrip("0") or "0")
        rows = pa.array(cells.codes, mask=cells.codes < 0)
        parts.append(pa.array(cells.names, pa.string()).take(rows))
    return pc.binary_join_element_wise(*parts, "/")
