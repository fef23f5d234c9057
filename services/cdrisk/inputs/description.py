"""A model's labs and facts in words, the same on its card and in a terminal."""

from cdrisk.contracts.inputs import LabInput, PatientFact

FACTS: dict[PatientFact, str] = {
    "age": "in whole years",
    "male": "1 for male and 0 for female",
    "toxin_positive": "1 if any toxin test is positive, and 0 if all are negative",
    "dialysis": "1 if the chart shows dialysis, and otherwise 0",
    "recurrent": "1 if the chart shows an earlier episode within 8 weeks, and otherwise 0",
}


def scale_of(spec: LabInput) -> str:
    """The words follow a lab's name, as in "peak wbc in 10*9/L, held within 8 to 46"."""
    scale = "as a ratio to its baseline" if spec.ratio_to_baseline else f"in {spec.unit}"
    if not spec.held_within:
        return scale
    low, high = (f"{end:g}" for end in spec.held_within)
    return f"{scale}, against a limit of {low}" if low == high else f"{scale}, held within {low} to {high}"
