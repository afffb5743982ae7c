"""Police tables as agencies publish them, given to `roadzoo inspect` with no setting."""

import shlex
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from datamodules.tables import dates
from datamodules.tables.cells import Table
from zoo import config
from zoo.cli import data_settings
from zoo.config.overrides import as_overrides
from zoo.reports.examination import examine

ROWS = np.arange(600)
WHEN = pd.Timestamp("2019-01-01") + pd.to_timedelta(ROWS * 7919 % 525_600 * 61 % 525_600, "min")
FATAL = (ROWS % 12 == 0).astype(int)
PLACE = {"LATITUDE": 41.7 + ROWS / 2000, "LONGITUDE": -87.8 + ROWS % 97 / 300}
QUICK = ["model=baseline", "model.trees=3"]


def kinds(*names):
    return np.array(names)[ROWS % 7 % len(names)]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(columns, encoding="utf-8", sep=",", **given):
    pd.DataFrame(columns).to_csv("t.csv", index=False, encoding=encoding, sep=sep)
    found = examine(Path("t.csv"), given)
    assert found.is_table
    return found, found.recordings[0].signals


def printed(result, start="To train: roadzoo "):
    return shlex.split(result.out.partition(start)[2].splitlines()[0])


SPELLINGS = {
    "serial": ((WHEN - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).to_numpy().round(5),
    "korean": [f"{t.year}년 {t.month}월 {t.day}일 {t.hour}시 {t.minute}분" for t in WHEN],
    "chinese": [f"{t.year}年{t.month}月{t.day}日{t.hour}时{t.minute}分" for t in WHEN],
    "compact": WHEN.strftime("%Y%m%d%H%M"),
    "american": WHEN.strftime("%m/%d/%Y %I:%M:%S %p"),
    "short year": WHEN.strftime("%d/%m/%y %H:%M"),
    "java": WHEN.strftime("%a %b %d %H:%M:%S GMT %Y"),
    "colon before ms": WHEN.strftime("%Y-%m-%d %H:%M:%S:000"),
    "spanish": WHEN.strftime("mar., %d-%b.-%Y %H:%M").str.replace("Jan", "ene"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_logs_and_accidents_read_the_same_dates(spelling):
    cells = [str(cell) for cell in SPELLINGS[spelling]]
    signals = read({"CRASH_DATE": cells, "INJURIES_FATAL": FATAL})[1]
    for part in ("month", "day", "hour"):
        assert signals[part].tolist() == getattr(WHEN, part).tolist()
    seconds = dates.seconds(Table("log", pa.table({"time": cells})), "time")
    assert seconds.tolist() == (WHEN - pd.Timestamp(0)).total_seconds().tolist()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("03.04.2020 10:00", "2020-04-03 10:00"),
        ("13/04/20 10:00", "2020-04-13 10:00"),
        ("2022년 1월 2일 17시", "2022-01-02 17:00"),
        ("2022. 1. 2. 오후 5:10:20", "2022-01-02 17:10:20"),
    ],
)
def test_a_single_date(written, meant):
    assert read({"date": [written], "fatal": [0]})[1]["day"] == pd.Timestamp(meant).day
    seconds = dates.seconds(Table("log", pa.table({"time": [written]})), "time")
    assert seconds == pd.Timestamp(meant).timestamp()


@given(st.datetimes(WHEN[0], pd.Timestamp("2050")), st.integers(-48, 48))
def test_offsets_are_read_as_pandas_reads_them(moment, quarters):
    zone = f"{'-' if quarters < 0 else '+'}{abs(quarters) // 4:02}:{abs(quarters) % 4 * 15:02}"
    cells = [moment.isoformat() + zone, moment.strftime(f"%a %b %d %H:%M:%S.%f GMT{zone} %Y")]
    found = dates.seconds(Table("log", pa.table({"time": cells})), "time")
    np.testing.assert_allclose(found, pd.Timestamp(cells[0]).timestamp(), rtol=0, atol=2e-6)


@pytest.mark.parametrize(
    ("encoding", "headers", "types"),
    [
        ("cp1251", ("date", "fatal", "type"), ("Наезд на пешехода", "Опрокидывание")),
        ("cp949", ("발생일", "사망자수", "사고유형"), ("차대사람", "차량단독")),
        ("cp932", ("発生日", "死者数", "事故類型"), ("人対車両", "車両単独")),
        ("cp1252", ("Fecha", "Fallecidos", "Tipo"), ("Colisión", "Atropello")),
    ],
)
def test_another_encoding_gives_the_same_text_and_is_named(encoding, headers, types):
    columns = dict(zip(headers, [WHEN.strftime("%Y/%m/%d"), FATAL, kinds(*types)], strict=True))
    found, signals = read(columns, encoding)
    assert found.notes[f"files read in the encoding {encoding}"] == 1
    assert signals[headers[2].lower()].present() == sorted(map(str.lower, types))
    assert found.recordings[0].fingerprint() == read(columns)[0].recordings[0].fingerprint()


def test_an_encoding_can_be_named(roadzoo):
    table = pd.DataFrame({"fatal": FATAL, "type": kinds("Наезд", "Опрокидывание")})
    table.to_csv("t.csv", index=False, encoding="koi8-r")
    assert "опрокидывание" in roadzoo("inspect", "t.csv", "data.encoding=koi8-r").out
    assert "is not text in utf8" in roadzoo("inspect", "t.csv", "data.encoding=utf8").refusal()
    assert "is no encoding" in roadzoo("inspect", "t.csv", "data.encoding=zip").refusal()


def test_settings_in_any_script_work_as_typed_and_as_printed(roadzoo):
    grades = np.where(FATAL, "Óbito", "Ferido, leve")
    read({"사고내용": grades, "유형 (a)": kinds("차대사람", "차량단독"), "x": ROWS % 5})
    typed = ["data.columns.outcome=사고내용", "data.fatal=[Óbito]"]
    train = ["train", "task=lethality", "data=accidents", "data.path=t.csv", *QUICK]
    result = roadzoo(*train, *typed, "sampler.exclude=[유형_(a)]", "output_dir=결과")
    assert result.code == 0, result.err
    assert zoo.load("결과/model").predict("t.csv")["target"].tolist() == FATAL.tolist()
    assert roadzoo("predict", "결과/model", "t.csv", *typed).code == 0
    assert roadzoo(*printed(roadzoo("inspect", "t.csv")), *QUICK).code == 0


@given(st.text(st.sampled_from("aé속 ,'\"\\()[]{}$=:1."), min_size=1, max_size=6))
def test_a_printed_setting_means_the_same_to_every_command(text):
    settings = {"columns": {"outcome": text}, "fatal": [text, "1"]}
    words = as_overrides("data", settings, {"columns": {"outcome": None}, "fatal": []})
    assert data_settings(words) == (settings, [])


@pytest.mark.parametrize("text", ["속도 (km/h)", 'a "b", c\\', "${x}", "null", "007", "G(x)"])
def test_a_printed_header_reaches_training(text):
    words = as_overrides("data", {"columns": {"속도_(a)": text}}, {})
    assert config.section("data", ["data=recordings", *words])["columns"]["속도_(a)"] == text


def test_chicago_s_flags_and_later_dates_are_not_its_date():
    columns = {
        "CRASH_DATE_EST_I": np.where(ROWS % 9, "", "Y"),
        "DATE_POLICE_NOTIFIED": (WHEN + pd.Timedelta(days=40)).strftime("%m/%d/%Y %I:%M:%S %p"),
        "CRASH_DATE": SPELLINGS["american"],
        "MOST_SEVERE_INJURY": np.where(FATAL, "FATAL", "NO INDICATION OF INJURY"),
        "INJURIES_FATAL": FATAL,
    }
    found, signals = read(columns | PLACE)
    assert found.settings["columns"] == {"outcome": "INJURIES_FATAL", "date": "CRASH_DATE"}
    assert signals["half_day"].tolist().count("pm") == (WHEN.hour >= 12).sum()


def test_codes_of_a_severity_are_never_counts_of_the_dead():
    grades = np.where(FATAL, 1, 2 + ROWS % 2)
    british = {"legacy_collision_severity": grades, "number_of_vehicles": 1 + ROWS % 2}
    assert read(british)[1]["outcome"].tolist() == FATAL.tolist()
    with pytest.raises(zoo.UserError, match=r"Severity in t\.csv holds the codes 1, 2, 3"):
        read({"Severity": grades} | PLACE)
    with pytest.raises(zoo.UserError, match="Its headers are: crash_id, crash_date"):
        read({"crash_id": ROWS, "crash_date": WHEN})


def test_the_united_states_unknown_places_and_other_tables(roadzoo):
    unknown = ROWS < 30
    accidents = {
        "ST_CASE": ROWS,
        "NOT_HOUR": 99,
        "HOUR": WHEN.hour,
        "LATITUDE": np.where(unknown, 77.7777, PLACE["LATITUDE"]),
        "LONGITUD": np.where(unknown, 777.7777, PLACE["LONGITUDE"]),
        "FATALS": FATAL,
    }
    others = {
        "ACC_AUX": {"ST_CASE": ROWS, "FATALS": FATAL, "A_RU": 1, "A_TOD": 2},
        "vehicle": {"ST_CASE": ROWS, "VEH_NO": 1, "HOUR": 3, "DEATHS": 0},
    }
    with zipfile.ZipFile("national.zip", "w") as archive:
        for name, columns in {"accident": accidents, **others}.items():
            archive.writestr(f"{name}.csv", pd.DataFrame(columns).to_csv(index=False))
    found = examine(Path("national.zip"), {})
    signals = found.recordings[0].signals
    for name in ("latitude", "longitude"):
        assert np.isnan(signals[name]).tolist() == unknown.tolist()
    assert signals["hour"].tolist() == WHEN.hour.tolist()
    assert found.notes["table vehicle.csv left out: it has other columns"] == 1
    read(accidents | {"FATALS": 1})
    assert "needs accidents without a death" in (out := roadzoo("inspect", "t.csv").out)
    assert "To train" not in out


def brazil():
    columns = config.section("data", ["data=prf"])["inputs"]
    columns = dict.fromkeys([*columns, "tipo_acidente", "tipo_pista"], kinds("Saída", "Colisão"))
    when = {"data_inversa": WHEN.strftime("%d/%m/%y"), "horario": WHEN.strftime("%H:%M:%S")}
    numbers = {"br": np.where(ROWS, "381", "(null)"), "km": np.where(ROWS, "1,5", "(null)")}
    return pd.DataFrame({"id": ROWS} | columns | when | numbers)


def test_brazil_s_years_without_coordinates_train(roadzoo):
    found, signals = read(brazil().assign(mortos=FATAL, pessoas=2, veiculos=1), "cp1252", ";")
    assert (found.reader.kind, signals["br"].present()) == ("prf", ["381"])
    assert signals["outcome"].tolist() == FATAL.tolist()
    assert roadzoo(*printed(roadzoo("inspect", "t.csv")), *QUICK).code == 0


@pytest.mark.parametrize("dead", ["Óbito", "Morto       "])
def test_brazil_s_persons_are_counted_into_accidents(dead):
    drivers = brazil().assign(pesid=2 * ROWS, id_veiculo=ROWS, estado_fisico="Ileso")
    riders = drivers.assign(pesid=2 * ROWS + 1, estado_fisico=np.where(FATAL, dead, "Lesões Leves"))
    persons = pd.concat([drivers, riders, riders]).sort_values("id")  # a row for each cause too
    signals = read(persons, "cp1252", ";")[1]
    assert signals["outcome"].tolist() == FATAL.tolist()
    assert (set(signals["people"]), set(signals["vehicles"])) == ({2}, {1})
    assert signals["injury"].tolist() == np.where(FATAL, "none", "minor").tolist()
