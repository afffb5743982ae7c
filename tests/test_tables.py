"""Files as people save them give the clean file's result, or a message that names the cause."""

import contextlib
import re
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import UserError
from datamodules.sources import build_source
from datamodules.tables.files import MAX_FILE_BYTES, InputFile
from datamodules.tables.parsing import read_named
from datamodules.tables.prefetch import prefetched

from fakes import CONTEST_LOG as CLEAN


def table(text, *names):
    file = InputFile("t.csv", None, len(text), text.encode)
    return read_named(file, {name: [] for name in names}, numeric=["x"])


def read(tmp_path, content):
    path = tmp_path / "7.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    (recording,) = build_source({"kind": "iov_contest"}).read(path, Counter())
    return recording


def lines(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted": lines(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "gb18030": CLEAN.encode("gb18030"),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "title": "Vehicle 7, November\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "full-width letters": CLEAN.replace("ON", "\uff2f\uff2e\xa0"),
    "letter case": CLEAN.replace("ON", "on").replace("OFF", "Off"),
    "reordered": lines(lambda line: ",".join(line.split(",")[::-1])),
    "extra column": lines(lambda line: f"note,{line},"),
    "our headers": CLEAN.replace("车号,采集时间", "Vehicle,TIME").replace("车速", "Speed"),
    "slashes": CLEAN.replace("2020-11-", "2020/11/").replace(" 00:", " 0:"),
    "day first": re.sub(r"2020-11-(\d\d)", r"\1.11.2020", CLEAN),
    "month first": re.sub(r"2020-11-(\d\d)", r"11/\1/2020", CLEAN),
    "zone": re.sub(r" (\d\d:\d\d:\d\d)", r"T\1+08:00", CLEAN),
    "number as id": CLEAN.replace("\n7,", "\n7.0,"),
    "missing spelt out": CLEAN.replace(",,", ",NA,"),
    "infinity": CLEAN.replace(",,", ",inf,"),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_saved_file_reads_as_the_clean_one(tmp_path, variant):
    clean, other = read(tmp_path, CLEAN), read(tmp_path, SAME[variant])
    assert other.signals["speed"].tolist() == [30.125, 12.5, 0]
    assert (other.name, other.fingerprint()) == ("7", clean.fingerprint())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "7.csv is empty"),
        (bytes(range(256)) * 4, "7.csv"),
        ("a,b\n1,2\n", "has no column 车号, 采集时间. Its headers are: a, b"),
        (CLEAN.splitlines()[0], "has no rows"),
        (CLEAN[:-12], "may be cut off"),
        (CLEAN.replace("12.5", "fast"), "data row 2: speed 'fast' is not a number"),
        (CLEAN.replace("12.5", '"12,5"'), "data row 2: speed '12,5' is not a number"),
        (CLEAN.replace("2020-11-29 23:59:58", "23:59:58"), "data row 2: time '23:59:58' is not"),
        (re.sub(r"2020-11-\d\d", "03/04/2020", CLEAN), "day first or month first"),
        (CLEAN.replace("低压蓄电池电压", "车速"), "twice"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "text", ['x\n"1,234.5"\n2\n', "x;y\n1.234,5;0\n2;0\n", "x;y\n1 234,5;0\n2;0\n"]
)
def test_thousands_marks(text):
    assert table(text, "x").numbers(["x"]).tolist() == [[1234.5, 2]]


@pytest.mark.parametrize("written", ["1200", "1200.0", "1,200", "1.200", "1\xa0200", "1.20E+03"])
def test_an_id_is_the_same_however_a_spreadsheet_wrote_it(written):
    assert table(f"id;n\n{written};0\n007;0\n", "id", "n").identifiers("id").names == (
        "1200",
        "007",
    )


@pytest.mark.parametrize("name", ["buë râfâ-reçbébö", "Zoë", "王", "80 ℃ ✅"])
def test_a_little_utf_8_is_not_taken_for_another_encoding(name):
    found = table(f"path,group\na,{name}\n", "group").categories("group").names
    assert found == (unicodedata.normalize("NFKC", name),)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251", "cp949"])
def test_an_encoding_shows_only_late_in_a_long_file(encoding):
    name = "차대사람 차량단독" if encoding == "cp949" else "Наезд на пешехода"
    content = ("n,name\n" + "1,plain\n" * 60_000 + f"2,{name}\n" * 30_000).encode(encoding)
    found = read_named(InputFile.of("t.csv", content), {"name": []})
    assert found.categories("name").names == ("plain", name)


def test_a_mark_that_could_be_either_is_not_guessed():
    with pytest.raises(UserError, match="decimal or a thousands mark"):
        table("x;y\n1,234;0\n2;0\n", "x", "y").numbers(["x"])


def test_a_file_past_the_limit_is_not_opened():
    with pytest.raises(UserError, match="limit of 1 GiB"):
        InputFile("big.csv", None, MAX_FILE_BYTES + 1, pytest.fail).read()


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=20),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
)
def test_numbers_survive_any_dialect(values, dialect):
    separator, decimal = dialect
    values = [0.5, *values]  # settles the decimal mark
    rows = [f"{n}{separator}{repr(v).replace('.', decimal)}" for n, v in enumerate(values)]
    found = table("\n".join([f"n{separator}x", *rows]), "n", "x").numbers(["x"])[0]
    np.testing.assert_array_equal(found, values)


@given(st.lists(st.sampled_from([0, 2**23, 2**30]), max_size=30), st.integers(0, 40))
def test_reading_ahead_keeps_the_order_and_fails_in_turn(sizes, bad):
    found = []
    with pytest.raises(ZeroDivisionError) if bad < len(sizes) else contextlib.nullcontext():
        found += prefetched(lambda n: n + 0 // (n != bad), range(len(sizes)), sizes.__getitem__)
    assert found == list(range(min(bad, len(sizes))))


@pytest.mark.parametrize("flaw", ["", ",\n", '"1,5",2,a\n'])
def test_a_table_of_many_blocks_is_read_whole(flaw):
    rows = [f'{n},{-n},"é\n{n % 3}"\n' for n in range(60_000)]
    text = "".join(["x,y,z\n", *rows[:50_000], flaw, *rows[50_000:]])
    table = read_named(InputFile.of("t.csv", text.encode()), dict.fromkeys("xyz", ()), None, "xy")
    expected = np.insert(np.arange(60_000.0), 50_000, [1.5] * ("a" in flaw))
    np.testing.assert_array_equal(table.numbers(["x", "y"])[0], expected)
    assert table.categories("z").tolist()[-1] == "é\n2"
