"""A table means the same whether it is read whole or in blocks. Tiny blocks make small tables stand for large ones."""

from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdrisk.contracts.errors import Reason
from cdrisk.formats import readers
from cdrisk.formats.source import Found, Notes, PassedOver
from cdrisk.formats.tables import blocks
from tests.formats.tables.reading import decoded, items, observations, profiles

HEADER = "patient_id,collected_at,code,test,value,unit,type\n"
SODIUM = "A,2026-03-01,2951-2,Sodium,139,mmol/L,\n"
WBC = "A,2026-03-01,6690-2,WBC,9,10*9/L,\n"
START = HEADER + WBC + SODIUM * 130
ROWS = {
    "a result": WBC,
    "quotes": '"B","2026-03-01","2951-2","Sodium, ""serum""","139","mmol/L",""\n',
    "a stray quote": 'B,2026-03-01,X1,5" tube,1,mm,\n',
    "lines in a cell": f'B,2026-03-01,X2,Comment,"see\n{SODIUM}above",,\n',
    "a suspect name": "B,2026-03-01,L17,Creatinine,0.9,mg/dL,\n",
    "a harmless culture": "B,2026-03-01,L9,Stool culture,Normal flora,,\n",
    "a suspect value": "B,2026-03-01,L9,Stool culture,C. difficile isolated,,\n",
    "a slipped row": "B,2026-03-01,2951-2,Sodium,139,5,mmol/L,,\n",
    "a short row": "B,2026-03-01,2951-2,Sodium\n",
    "no test": "B,2026-03-01,,,1,mg/L,\n",
    "a control": ",2026-03-01,2951-2,Sodium,139,mmol/L,Control1\n",
    "spaces and accents": 'B , 2026-03-01, X3 , "Ure\u0301e" , 5 , µmol/L ,\r\n',
    "nothing": ",,,,,,\n\n# A remark\n```\n",
    "the header": HEADER,
    "another header": "MRN,Date,Test,Code,Unit,Result,Type\n",
    "totals": "Total,,2951-2,Sodium,278,mmol/L,\n",
    "a date that needs others": "C,01/03/2026,6690-2,WBC,9,10*9/L,\n",
    "a date that shows its order": "C,14/03/2026,2951-2,Sodium,139,mmol/L,\n",
    "a number that needs others": 'D,2026-03-01,6690-2,WBC,"15,200",/uL,\n',
    "a number that shows its mark": "D,2026-03-01,2823-3,Potassium,4.1,mmol/L,\n",
}


def in_blocks(content, size=300):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_CHARACTERS", size)
        return items(content)


def meaning(found):
    notes = Counter(item for item in found if isinstance(item, PassedOver))
    for (note,), times in (item for item in found if isinstance(item, Notes)):
        notes[note] += times
    return [item for item in found if not isinstance(item, PassedOver | Notes)], notes


def test_rows_of_no_use_are_counted_in_bulk():
    found = in_blocks(START + (SODIUM * 999 + WBC) * 3, 10_000)
    assert len(found) < 400
    events, notes = meaning(found)
    assert [one.where for one in events] == ["line 2", "line 1132", "line 2132", "line 3132"]
    assert notes == {PassedOver("2951-2", "Sodium", "mmol/L"): 130 + 2997}


@pytest.mark.parametrize("row", ROWS)
def test_each_kind_of_row_means_the_same_in_a_later_block(row):
    table = START + (SODIUM * 5 + ROWS[row]) * 2
    assert meaning(in_blocks(table)) == meaning(items(table))


@pytest.mark.slow
@settings(max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*ROWS.values(), SODIUM * 3]), max_size=25), st.integers(100, 900))
def test_any_mix_of_rows_means_the_same_in_blocks(rows, size):
    table = START + "".join(rows)
    found = in_blocks(table, size)
    assert any(isinstance(item, Found) for item in found)
    assert meaning(found) == meaning(items(table))


def test_a_later_row_of_no_use_still_settles_dates_and_numbers():
    needs = ROWS["a date that needs others"] + ROWS["a number that needs others"]
    shows = ROWS["a date that shows its order"] + ROWS["a number that shows its mark"]
    events, _ = meaning(in_blocks(HEADER + needs + SODIUM * 200 + shows + SODIUM))
    assert [(one.event.collected_at.month, one.event.results[0].value) for one in events] == [
        (3, "9.0"),
        (3, "15200.0"),
    ]


@pytest.mark.parametrize(
    "table",
    [
        "MRN,Date,WBC (/uL)\n" + "".join(f"P{n},2026-03-01,{9000 + n}\n" for n in range(300)),
        "sample,Bacteroides,Blautia,MRN,Date\n" + "".join(f"S{n},{n},7,P{n},2026-03-01\n" for n in range(300)),
    ],
    ids=["wide", "profiles"],
)
def test_other_layouts_mean_the_same_in_blocks(table):
    found = in_blocks(table + "Total,1,2\n\n")
    assert (len(found), found) == (300, items(table))


def test_a_large_file_is_not_held_whole(tmp_path, monkeypatch):
    table = START + SODIUM * 500 + WBC
    (path := tmp_path / "year.csv").write_text(table)
    monkeypatch.setattr(readers, "_WHOLE_FILE_BYTES", 2000)
    monkeypatch.setattr(readers, "_START_BYTES", 1000)
    monkeypatch.delattr(Path, "read_bytes")
    assert meaning(in_blocks(path, 5000)) == meaning(items(table))


def test_a_late_byte_that_is_not_text_refuses_the_whole_table(tmp_path, monkeypatch):
    data = (START + SODIUM * 500).encode()
    (path := tmp_path / "year.csv").write_bytes(data + b"\xff\n")
    monkeypatch.setattr(readers, "_WHOLE_FILE_BYTES", 2000)
    monkeypatch.setattr(readers, "_START_BYTES", 1000)
    [refusal] = in_blocks(path)
    assert (refusal.reason, refusal.message.split()[1]) == (Reason.NOT_UTF8, str(len(data)))


@pytest.mark.parametrize("cell", ["NA", "", "inf", "1_0", "true", "0x1F", "45🧪", "3,4"])
def test_one_bad_abundance_costs_only_its_sample(cell):
    found = decoded(f"sample,Bacteroides,Blautia\nS1,1,3\nS2,{cell},3\nS3,1.5,4.5\n")
    assert [one.where for one in found.refusals] == ["line 3"]
    assert [who for who, one in observations(found) if not one.doubt] == ["S1", "S3"]


def test_quoted_and_padded_cells_of_a_profile_are_read():
    plain = profiles("sample,Bacteroides,Blautia,note\nS1,1,3,\nS2,2,3,\nS3,3,3,\n")
    assert profiles('sample,Bacteroides,Blautia,note\n "S1", 1 ,3,\n"S2","2",3,"a,\nb"\nS3,3,3\n') == plain
