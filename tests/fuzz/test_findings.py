"""The fuzzer found these inputs, or others of the same kinds. `check` fails on any warning or printed text."""

import json
import time

import pytest

from cdrisk.contracts.errors import Reason
from tests.formats.messages import NAAT, obx, oru
from tests.formats.tables.reading import workbook
from tests.formats.tables.test_profiles import BIOM
from tests.fuzz.mutate import members_of, zip_of
from tests.fuzz.target import Input, check

LONG = 100_000


def checked(content):
    return check(Input(content.encode() if isinstance(content, str) else content))


def reasons(content):
    return [refusal.reason for refusal in checked(content).refusals]


def sparse(*entries):
    return json.dumps(BIOM | {"matrix_type": "sparse", "data": entries})


@pytest.mark.parametrize("position", [2**64, 1e308, None, 0.5, -0.5])
def test_a_biom_entry_needs_a_position_in_its_table(position):
    assert reasons(sparse([position, 0, 9])) == reasons(sparse([0, position, 9])) == [Reason.MALFORMED]


@pytest.mark.parametrize(
    "table",
    [
        sparse([0, 0, 1e308], [0, 0, 1e308], [1, 1, 45]),
        "Sample,Taxon,Abundance\nS1,Blautia,1e308\nS1,Blautia,1e308\nS2,Dorea,1\n",
        "Sample,Taxon,Abundance\nS1,Blautia,1e999\nS1,Blautia,-1e999\nS2,Dorea,1\n",
    ],
)
def test_abundances_that_add_up_to_no_number_are_refused_without_a_warning(table):
    assert reasons(table) == [Reason.BAD_VALUE]


@pytest.mark.parametrize(("first", "last"), [("1e999", "1e999"), ("-1e308", "1e308")])
def test_masses_too_large_to_subtract_are_refused_without_a_warning(first, last):
    assert reasons(f"mass,intensity\n{first},1\n2000.5,2\n{last},3\n") == [Reason.BAD_VALUE]


def test_a_workbook_that_lacks_a_style_is_refused_without_printing():
    parts = members_of(workbook(A=[["Sample", "CRP (mg/L)"], ["S1", 4]]))
    parts["xl/styles.xml"] = parts["xl/styles.xml"].replace(b'name="Normal" xfId="0"', b'name="Normal" xfId="7"')
    assert reasons(zip_of(parts)) == [Reason.MALFORMED]


STRETCHED = {
    "spaces in a header": f"Sample,CRP (mg/L),a{' ' * LONG}b\nS1,4,\n",
    "underscores in a header": f"Sample,CRP (mg/L),a{'_' * LONG}b\nS1,4,\n",
    "spaces in an answer": oru(obx(NAAT, f"a{' ' * LONG}b", kind="ST")),
    "digits in an HL7 comment": oru(obx(value=f"a{'0' * LONG}b", kind="ST", sub_id="2")),
}


@pytest.mark.parametrize("kind", STRETCHED)
def test_a_long_run_of_one_character_is_read_quickly(kind):
    checked(oru(obx()))  # This loads the models.
    start = time.process_time()
    assert checked(STRETCHED[kind]).updates
    assert time.process_time() - start < 2
