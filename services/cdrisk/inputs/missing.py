"""What a model lacks, in a clinician's words."""

from collections.abc import Sequence

from cdrisk.clinical.subjects import Subject
from cdrisk.clinical.wording.reasons import Wording, listed, with_article
from cdrisk.contracts.errors import Abstention
from cdrisk.inputs.kind import MissingInput


class MissingInputs(Abstention):
    """It is put in words only when it is shown, as the next model in rank often answers."""

    def __init__(self, missing: Sequence[MissingInput], reasons: Sequence[str] = ()) -> None:
        self.missing, self.reasons = missing, reasons


def what_is_needed(abstentions: Sequence[Abstention], subject: Subject, wording: Wording) -> list[str]:
    """Says what the model that is easiest to satisfy lacks, and then what is wrong with the inputs that are there."""
    easiest = min((one for one in abstentions if isinstance(one, MissingInputs)), key=_effort, default=None)
    reasons = [why for one in abstentions for why in (one.reasons if isinstance(one, MissingInputs) else (str(one),))]
    return [*_requests(easiest.missing if easiest else (), subject, wording), *reasons]


def _effort(lacking: MissingInputs) -> tuple[int, int]:
    """A blood test comes sooner than a profile or a spectrum."""
    return len(lacking.reasons) + sum(one.input.is_of_specimen for one in lacking.missing), len(lacking.missing)


def _requests(missing: Sequence[MissingInput], subject: Subject, wording: Wording) -> list[str]:
    phrases: list[str] = []
    absent: dict[tuple[str, bool], list[str]] = {}
    for needed, pick in missing:
        if request := needed.request(pick, subject, wording):
            phrases.append(request)
            # A ratio may lack its own result as well as its baseline.
            if pick.observations or not pick.baseline:
                continue
        if pick.was_cancelled:
            phrases.append(f"the {wording.titles([needed.analyte])} was cancelled")
        when = "" if subject.specimen and needed.is_of_specimen else f" taken {wording.between(needed.window(subject))}"
        absent.setdefault((when, pick.is_too_late), []).append(needed.wanted(wording))
    for (when, is_too_late), each in absent.items():
        names = list(dict.fromkeys(each))  # One result serves as both the peak and the lowest.
        wanted = listed(names if names[2:] else list(map(with_article, names)))
        phrases.append(f"needs {wanted}{when}" + (", and that window has closed" if is_too_late else ""))
    return phrases
