"""Parquet files and Polars frames give the events that the same table gives as CSV."""

import subprocess
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal

import polars as pl
import pytest

from cdrisk.contracts.errors import Reason
from cdrisk.formats.budget import allowance_for_size
from cdrisk.formats.source import Found
from cdrisk.formats.tables.frames import frame_source, is_frame
from tests.formats.tables.reading import items, parquet, profiles, refusal, values

AT = datetime(2026, 3, 1, 8, 30, tzinfo=UTC)
LONG = (
    "patient_id,collected_at,analyte,value,unit\n"
    "123,2026-03-01T08:30Z,creatinine,1.125,mg/dL\n"
    ",2026-03-01T08:30Z,wbc,9,10*9/L\n"
    "7,2026-03-01T08:30Z,crp,1.6,mg/L\n"
    "7,2026-03-01T08:30Z,sodium,,\n"
)
WIDE = "MRN,DOB,Collection date,Collection time,WBC (/uL),CRP (mg/L)\n42,1950-04-12,2026-03-01,08:30,15200,\n"
PROFILES = "sample_id,Bacteroides,Blautia\nS1,1200,0.5\nS2,30,45\n"
TABLES = {"long": LONG, "wide": WIDE, "profiles": PROFILES}
WITHOUT_ZONE = [
    {"MRN": ["A"], "Date": [date(2026, 3, 1)], "Time": [time(8, 30)], "CRP (mg/L)": [4]},
    {"MRN": ["A"], "Collected": [AT.replace(tzinfo=None)], "CRP (mg/L)": [4]},
]
TYPES = [
    {"patient_id": pl.Float64, "value": pl.Float32},
    {"patient_id": pl.Decimal(20, 4), "value": pl.Decimal(12, 6)},
    {"analyte": pl.Categorical, "collected_at": pl.Datetime("ns", "Europe/Madrid")},
]


def typed(text):
    return pl.read_csv(text.encode(), try_parse_dates=True)


def from_frame(frame):
    return items(frame_source(frame, ""))


def as_in_csv(text):
    found = items(text)
    assert any(isinstance(item, Found) for item in found)
    return found


@pytest.mark.parametrize("table", TABLES)
def test_a_frame_gives_the_events_of_its_csv(table):
    assert from_frame(typed(TABLES[table])) == as_in_csv(TABLES[table])


def test_a_real_number_keeps_its_point_beside_decimal_commas():
    frame = pl.DataFrame({"Sample": ["S1"], "Creatinine (mg/dL)": [1.125], "CRP (mg/L)": ["0,5"]})
    assert values(frame_source(frame, "")) == [("S1", "creatinine", None, 1.125), ("S1", "crp", None, 0.5)]


@pytest.mark.parametrize("types", TYPES)
def test_a_columns_type_does_not_change_its_meaning(types):
    assert from_frame(typed(LONG).cast(types)) == as_in_csv(LONG)


@pytest.mark.parametrize("columns", WITHOUT_ZONE)
def test_a_time_without_a_zone_is_left_to_the_site(columns):
    assert [found.event.collected_at for found in from_frame(pl.DataFrame(columns))] == [AT.replace(tzinfo=None)]


@pytest.mark.parametrize("kind", [pl.Float32, pl.Float64])
def test_an_id_too_long_for_its_float_is_refused(kind):
    frame = typed(LONG).head(1).with_columns(patient_id=pl.lit(2**53 if kind == pl.Float64 else 2**24, kind))
    assert [one.reason for one in from_frame(frame)] == [Reason.NO_PATIENT]


def test_a_column_of_lists_is_harmless_unless_it_is_needed():
    frame = typed(LONG).head(1)
    assert from_frame(frame.with_columns(tags=pl.lit([1, 2]), photo=pl.lit(b"\xff"))) == from_frame(frame)
    assert refusal(frame_source(frame.with_columns(value=pl.lit([Decimal(1)])), "")).reason == Reason.BAD_VALUE
    assert refusal(frame_source(frame.with_columns(patient_id=pl.lit([1])), "")).reason == Reason.NO_PATIENT


@pytest.mark.parametrize("frame", [pl.DataFrame(), typed(LONG).clear()])
def test_an_empty_frame_is_refused(frame):
    assert [one.reason for one in from_frame(frame)] == [Reason.EMPTY]


def test_a_frame_has_the_limits_of_a_local_file():
    rows = allowance_for_size(0).rows + 1
    assert len(from_frame(pl.concat([typed(PROFILES), typed(PROFILES).clear(rows)]))) == 2


def test_only_a_data_frame_is_a_frame():
    others = [pl.Series([1]), {}, "a.csv"]
    assert list(map(is_frame, [pl.DataFrame(), *others])) == [True, False, False, False]


@pytest.mark.slow
def test_a_small_table_imports_no_frame_library():
    script = (
        "import sys; from cdrisk.formats.tables.frames import is_frame; from tests.support import decode_bytes\n"
        "print(len(decode_bytes(sys.argv[1].encode()).updates), is_frame(1), {'pandas', 'polars'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script, PROFILES], text=True) == "2 False set()\n"


@pytest.mark.parametrize(
    "table", ["long", *(pytest.param(name, marks=pytest.mark.slow) for name in ("wide", "profiles"))]
)
def test_parquet_gives_the_events_of_its_csv(table):
    text = TABLES[table]
    assert items(parquet(typed(text))) == as_in_csv(text)


@pytest.mark.slow
def test_parquet_may_hold_a_sample_sheet_and_the_index_that_pandas_saved():
    table = typed(PROFILES).select(pl.exclude("sample_id"), __index_level_0__="sample_id")
    sheet = pl.DataFrame({"sample_id": ["S1", "S2"], "patient_id": [1, 2], "collected_at": [AT, AT]})
    assert list(profiles(parquet(table), sheet=parquet(sheet))) == ["1", "2"]


@pytest.mark.slow
def test_damaged_parquet_is_refused_as_such():
    data = parquet(typed(LONG))
    for damaged in (data[:-20], data[:8] + b"\xff" * 200 + data[208:]):
        assert "Parquet file is damaged" in refusal(damaged).message


def test_a_text_that_starts_as_parquet_does_is_text():
    assert values("PAR1,Sample,CRP (mg/L)\nx,S1,4\n") == [("S1", "crp", None, 4)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "rows"),
    [("x" * 10_000, 10_000), (None, 50_000_000), (10**15, 3_000_000)],
    ids=["string", "nulls", "numbers"],
)
def test_parquet_that_unpacks_past_the_limit_is_refused(cell, rows):
    kind = pl.String if isinstance(cell, str) else pl.Int64
    data = parquet(pl.select(note=pl.repeat(cell, rows, dtype=kind)))
    assert len(data) < 1_000_000
    assert "unpacks to over" in refusal(data).message
