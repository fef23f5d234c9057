import pytest

from cdrisk.contracts.errors import Doubt, Reason
from tests.support import decode_bytes

TIME = "2026-03-02T08:00Z"


@pytest.mark.parametrize(
    "table",
    [
        f"patient_id,collected_at,test,value,unit\nP,{TIME},wbc,30,5,10*9/L\n",
        f"name,patient_id,collected_at,test,value,unit\nDoe, Jane,P,{TIME},wbc,30,10*9/L\n",
        f"patient_id,collected_at,WBC (10*9/L)\nP,{TIME},30,5\n",
    ],
)
def test_a_row_with_a_surplus_cell_is_refused_and_leaves_a_doubt(table):
    header, row = table.splitlines()
    sound = row.replace("30,5", "8").replace("Doe, Jane", "Doe").replace("P,", "OTHER,")
    decoded = decode_bytes("\n".join([header, sound, sound, row]).encode())
    assert [refusal.reason for refusal in decoded.refusals] == [Reason.MALFORMED]
    charted = [(u.patient.patient_id, o.analyte, o.value, o.doubt) for u in decoded.updates for o in u.observations]
    assert [one for one in charted if one[0] != "OTHER"] == [("P", "wbc", None, Doubt.UNREADABLE)]
