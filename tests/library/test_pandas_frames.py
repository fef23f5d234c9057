"""These tests stand apart from the other tables' because a plain install has no pandas."""

import io

import pandas as pd
import pytest

from cdrisk.contracts.errors import Reason
from cdrisk.formats.tables.frames import is_frame
from tests.formats.tables.test_typed_tables import AT, PROFILES, TABLES, WITHOUT_ZONE, as_in_csv, from_frame

DATES = {"long": ["collected_at"], "wide": ["DOB", "Collection date"], "profiles": []}


@pytest.mark.parametrize("table", TABLES)
def test_a_frame_gives_the_events_of_its_csv_whatever_its_types_and_index(table):
    frame = pd.read_csv(io.StringIO(TABLES[table]), parse_dates=DATES[table])
    retyped = [frame.convert_dtypes(), frame.astype(object), frame.astype("category")]
    for one in [frame, *retyped, frame.set_index(frame.columns[0]), frame.set_index(list(frame.columns[:2]))]:
        assert from_frame(one) == as_in_csv(TABLES[table])


@pytest.mark.parametrize("columns", WITHOUT_ZONE)
def test_a_time_without_a_zone_is_left_to_the_site(columns):
    assert [found.event.collected_at for found in from_frame(pd.DataFrame(columns))] == [AT.replace(tzinfo=None)]


def test_an_index_without_a_name_counts_only_if_it_names_samples():
    frame = pd.read_csv(io.StringIO(PROFILES), index_col=0).rename_axis(None)
    assert from_frame(frame) == as_in_csv(PROFILES)
    assert from_frame(frame.reset_index(names="sample_id").set_axis([5, 9])) == as_in_csv(PROFILES)


def test_an_empty_frame_is_refused():
    assert [one.reason for one in from_frame(pd.DataFrame())] == [Reason.EMPTY]


def test_a_series_is_no_frame():
    assert (is_frame(pd.DataFrame()), is_frame(pd.Series([1]))) == (True, False)
