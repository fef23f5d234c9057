"""Each limit on what a record may expand to, just under and just over, and the real bombs under a cap."""

import gzip
import io
import subprocess
import sys
from pathlib import Path

import h5py
import pytest

from cdrisk.contracts.errors import Reason
from cdrisk.contracts.site import Site
from cdrisk.formats import budget
from cdrisk.formats.budget import Allowance, Budget, Stopped, within
from cdrisk.formats.readers import read
from cdrisk.formats.source import Context, Source
from tests.formats.spectra.made_up import columns, mzml, zipped
from tests.formats.tables.reading import decoded, refusal
from tests.formats.tables.swollen import HEADER, ROW, biom, gzipped_rows, one_string_everywhere, xlsx
from tests.support import lacking

RECORD = budget.allowance_for_size(0)
SPECTRUM = columns()


def padded(size):
    return (HEADER + ROW).ljust(size)


def ambiguous(count):
    return b"sample_id\tg__Blautia\tg__Dorea\n" + b"".join(b"S%d\t1.234\t1\n" % n for n in range(count))


# What makes an input of a given measure, and a limit that suits it.
MEASURES = {
    "gzip": ("unpacked", 5000, lambda n: gzip.compress(padded(n))),
    "zip member": ("unpacked", 5000, lambda n: zipped({"1.txt": SPECTRUM.ljust(n)})),
    "zip": ("archived", 5000, lambda n: zipped({"1.txt": SPECTRUM, "2.txt": SPECTRUM.ljust(n - len(SPECTRUM))})),
    "files": ("files", 9, lambda n: zipped({f"{k}.txt": SPECTRUM for k in range(n)})),
    "text": ("text", 5000, padded),
    "wide text": ("text", 5000, lambda n: padded((n + 3) // 4 - 4) + "😀".encode()),
    "shared string": ("text", 5000, lambda n: one_string_everywhere(1000, (n + 999) // 1000, 1)),
    "rows": ("rows", 50, lambda n: HEADER + ROW * (n - 1)),
    "sheet rows": ("rows", 50, lambda n: xlsx(b"<row><c><v>1</v></c></row>" * n)),
    "lines": ("rows", 50, lambda n: b'{"a": 1}\n' * n),
    "columns": ("columns", 50, lambda n: HEADER + ROW * 70 + b"x," * n),
    "cells": ("cells", 5000, lambda n: HEADER + ROW * ((n + 4) // 5)),
    "biom": ("cells", 5000, lambda n: biom(50, (n + 49) // 50)),
    "doubts": ("doubts", 50, ambiguous),
    "json": ("parsed", 5000, lambda n: b"[1]".ljust(n - 120)),
    "xml": ("markup", 5000, lambda n: mzml(head="=" * (n - 2 * mzml().count(b"<") - mzml().count(b"=")))),
}


@pytest.mark.parametrize("case", MEASURES)
def test_an_input_is_read_at_its_limit_and_stopped_just_past_it(case):
    measure, limit, make = MEASURES[case]
    under, over = make(limit), make(limit + 1)
    with Budget(RECORD._replace(**{measure: limit}), 600):
        decoded(under)
        with pytest.raises(Stopped, match=f"over {limit:,} "):
            decoded(over)


def test_what_a_reader_yields_is_weighed_as_it_comes():
    weight = budget.EVENT_BYTES + budget.RESULT_BYTES
    items = within(RECORD._replace(kept=3 * weight), 100, read(Source(HEADER + ROW * 4), Context(Site(timezone="UTC"))))
    assert len([next(items) for _ in range(3)]) == 3
    with Budget(RECORD, 600), pytest.raises(Stopped, match="memory"):
        next(items)


def test_what_is_kept_leaves_the_next_file_less_room():
    past_a_record = gzip.compress(padded(RECORD.unpacked + 1))
    with Budget(allowance := budget.allowance_for_size(RECORD.unpacked)._replace(kept=3 * budget.EVENT_BYTES), 600):
        assert list(within(allowance, 10**9, read(Source(past_a_record), Context(Site(timezone="UTC")))))
        with pytest.raises(Stopped, match="unpacks"):
            decoded(past_a_record)


def test_reading_stops_when_its_time_is_up():
    with Budget(Allowance.of(10_000), -1), pytest.raises(Stopped, match="seconds"):
        decoded(HEADER + ROW)


def test_a_local_file_has_more_room_than_a_record(tmp_path):
    (path := tmp_path / "rows.csv").write_bytes(HEADER + ROW + b"\n" * RECORD.rows)
    assert (refusal(path.read_bytes()).reason, decoded(path).refusals) == (Reason.TOO_LARGE, [])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (xlsx(prolog=b'<!DOCTYPE sst [<!ENTITY a "b">]>'), "DOCTYPE"),
        (HEADER + "\u0301\u0316".encode() * 100, "accents"),
    ],
    ids=["entities", "accents"],
)
def test_what_would_grow_after_it_is_counted_is_refused(data, words):
    assert words in refusal(data).message


def biom_2_of_one_string():
    with h5py.File(saved := io.BytesIO(), "w") as file:
        file.create_dataset("sample/ids", (900_000,), h5py.string_dtype(), fillvalue="x" * 3000, chunks=(1000,))
    return saved.getvalue()


BOMBS = {
    "one string": one_string_everywhere,
    "styles": lambda: xlsx(styles=b"<fonts>" + b"<font/>" * 4_000_000 + b"</fonts>"),
    "short rows": lambda: gzipped_rows(b"a,b\n", 8_000_000),
    "xml": lambda: gzip.compress(b"<mzML><spectrum>" + b"<a/>" * 8_000_000),
    "points": lambda: gzip.compress(b"1.5 1\n" * 5_000_000),
    "json": lambda: b"[" + b'{"":{}},' * 1_000_000 + b"0]",
    "biom 2": biom_2_of_one_string,
}
READ_AND_REPORT = """
import resource, sys
from tests.support import decode_bytes
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
[refusal] = decode_bytes(sys.stdin.buffer.read()).refusals
own = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(refusal.reason, (int(own) + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) // 1024)
"""


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_bomb_of_a_record_is_refused_within_its_memory(bomb):
    if sys.platform != "linux":
        lacking("peak memory is read from /proc")
    command, root = [sys.executable, "-c", READ_AND_REPORT], Path(__file__).parents[3]
    done = subprocess.run(command, input=BOMBS[bomb](), capture_output=True, check=True, cwd=root)
    reason, megabytes = done.stdout.split()
    assert reason == b"too_large" or (bomb, reason) == ("biom 2", b"malformed")
    assert int(megabytes) < 500
