"""A made-up hospital sends admissions and lab panels in HL7 v2. Most of them hold nothing that cdrisk scores."""

import random
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

# Each test is its code, name, unit and usual range.
_BLOOD_COUNT = """6690-2|Leukocytes|10*3/uL|4|11; 789-8|Erythrocytes|10*6/uL|4|6; 718-7|Hemoglobin|g/dL|12|17;
4544-3|Hematocrit|%|36|50; 787-2|MCV|fL|80|100; 785-6|MCH|pg|27|33; 786-4|MCHC|g/dL|32|36; 788-0|RDW|%|11|15;
777-3|Platelets|10*3/uL|150|400; 770-8|Neutrophils|%|40|70; 736-9|Lymphocytes|%|20|45; 5905-5|Monocytes|%|2|10;
713-8|Eosinophils|%|1|6; 706-2|Basophils|%|0|2"""
_CHEMISTRY = """2951-2|Sodium|mmol/L|135|145; 2823-3|Potassium|mmol/L|3.5|5; 2075-0|Chloride|mmol/L|98|107;
2028-9|Carbon dioxide|mmol/L|22|29; 3094-0|Urea nitrogen|mg/dL|7|20; 2160-0|Creatinine|mg/dL|0.6|1.3;
2345-7|Glucose|mg/dL|70|100; 17861-6|Calcium|mg/dL|8.5|10.2"""
_GAS = """2744-1|pH|[pH]|7.35|7.45; 2019-8|pCO2|mm[Hg]|35|45; 2703-7|pO2|mm[Hg]|80|100;
1960-4|Bicarbonate|mmol/L|22|26; 2708-6|Oxygen saturation|%|95|100; 2518-9|Lactate|mmol/L|0.5|1.6"""
_CLOTTING = "5902-2|Prothrombin time|s|11|13.5; 6301-6|INR|{INR}|0.8|1.1; 14979-9|aPTT|s|25|35"
_LIPIDS = """2093-3|Cholesterol|mg/dL|120|200; 2571-8|Triglyceride|mg/dL|50|150; 2085-9|HDL|mg/dL|40|80;
13457-7|LDL|mg/dL|50|130"""
_URINE = """5811-5|Specific gravity|1|1.005|1.03; 5803-2|pH|[pH]|5|8; 5804-0|Protein|mg/dL|0|14;
5792-7|Glucose|mg/dL|0|15; 5821-4|Leukocytes|/[HPF]|0|5; 13945-1|Erythrocytes|/[HPF]|0|2;
2161-8|Creatinine|mg/dL|20|300"""
_BLOOD, _ADMISSION, _STOOL_TEST = "119297000^Blood^SCT", "admission", "stool"

# The weights add up to 60. Only the first three orders, which weigh 21, hold something that is scored.
RESULTS = {
    ("CBC^Blood count", _BLOOD_COUNT, _BLOOD): 10,
    ("BMP^Basic metabolic panel", _CHEMISTRY, _BLOOD): 10,
    ("CDIF^C. difficile PCR", _STOOL_TEST, "119339001^Stool^SCT"): 1,
    ("POCG^Bedside glucose", "41653-7|Glucose|mg/dL|70|140", _BLOOD): 13,
    ("ABG^Blood gas", _GAS, _BLOOD): 8,
    ("COAG^Clotting screen", _CLOTTING, _BLOOD): 8,
    ("LIP^Lipids", _LIPIDS, _BLOOD): 4,
    ("UA^Urinalysis", _URINE, "122575003^Urine^SCT"): 6,
}
WITH_ADMISSIONS = {(_ADMISSION, "", ""): 40} | RESULTS
# The lactate of a blood gas is charted, though no shipped model takes it.
CHARTED_ORDERS = (b"|CBC^", b"|BMP^", b"|CDIF^", b"|ABG^")
MESSAGES_PER_PATIENT = 50
_DOCTOR = "4711^Example^Doctor^^^^^^GENHOSP^L^^^PRN"
_LABORATORY = "General Hospital Laboratory^^^^^GENHOSP^XX^^^LAB1|1 Example Road^^Exampleton^XX^00000^^B"


def hl7_feed(count: int, name: str = "P", mix: dict = WITH_ADMISSIONS) -> Iterator[bytes]:
    """The messages are spread over the ten days up to now. Every patient id starts with `name`."""
    chance, start = random.Random(name), datetime.now(UTC) - timedelta(days=10)
    for number, (order, tests, specimen) in enumerate(chance.choices(list(mix), list(mix.values()), k=count)):
        time = f"{start + timedelta(days=10 * number / count):%Y%m%d%H%M%S}+0000"
        patient = chance.randrange(count // MESSAGES_PER_PATIENT + 1)
        kind = f"ADT^{chance.choice(('A01', 'A02', 'A03', 'A08'))}" if order == _ADMISSION else "ORU^R01^ORU_R01"
        header = f"MSH|^~\\&|LIS|GENHOSP|ENGINE|GENHOSP|{time}||{kind}|M{number:09}|P|2.5.1|||AL|NE||UNICODE UTF-8"
        person = (
            f"PID|1||{name}{patient:08}^^^GENHOSP^MR~9{patient:09}^^^NATIONAL^NI||Madeup^Patient^{patient}^^^^L||"
            f"{1935 + patient % 60}0412|{'FM'[patient % 2]}|||{patient} Example Street^^Exampleton^XX^00000^^H",
            f"PV1|1|I|WARD{patient % 20}^{patient % 30}^A^GENHOSP||||{_DOCTOR}|||MED|||||||||V{patient:08}",
        )
        if order == _ADMISSION:
            segments = [f"EVN||{time}", *person, "NK1|1|Madeup^Relative|SPO^Spouse", "AL1|1|DA|PEN^Penicillin^L"]
        else:
            segments = [
                *person,
                f"ORC|RE|P{number}^EHR|F{number}^LIS||CM||||{time}|||{_DOCTOR}",
                f"OBR|1|P{number}^EHR|F{number}^LIS|{order}^L|||{time}|||||||||{_DOCTOR}||||||{time}|||F",
                *(
                    f"OBX|{index}|{result}|||F|||{time}|||||{time}||||{_LABORATORY}"
                    for index, result in enumerate(_results(tests, chance), 1)
                ),
                f"SPM|1|^S{number}&LIS||{specimen}|||||||||||||{time}",
            ]
        yield "\r".join((header, *segments, "")).encode()


def keyed_by_patient(messages: Iterable[bytes]) -> list[tuple[bytes, bytes]]:
    """The key keeps a patient's messages in order, but it is not the key that cdrisk uses."""
    return [(message.partition(b"PID|1||")[2].partition(b"^")[0], message) for message in messages]


def _results(tests: str, chance: random.Random) -> Iterator[str]:
    """Yield OBX-2 to OBX-8 of each test."""
    if tests == _STOOL_TEST:
        answer = "260373001^Detected" if chance.random() < 0.15 else "260415000^Not detected"
        yield f"CWE|54067-4^C. difficile toxin genes^LN||{answer}^SCT|||"
        return
    for test in tests.split(";"):
        code, name, unit, low, high = test.strip().split("|")
        value = chance.uniform(float(low), float(high) * 1.3)
        flag = "H" if value > float(high) else "N"
        yield f"NM|{code}^{name}^LN||{value:.2f}|{unit}^^UCUM|{low}-{high}|{flag}"
