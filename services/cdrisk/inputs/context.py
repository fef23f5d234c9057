"""A fact about the patient as a model's input. Without it the model abstains."""

from collections.abc import Sequence

from cdrisk.clinical.background import is_recurrent
from cdrisk.clinical.charts.chart import Chart
from cdrisk.clinical.charts.context import age_at
from cdrisk.clinical.labs.analytes import TOXIN
from cdrisk.clinical.picks import DOUBTS_KEPT, Pick
from cdrisk.clinical.stool_tests import is_positive
from cdrisk.clinical.subjects import Subject, in_time
from cdrisk.clinical.wording.reasons import Wording
from cdrisk.contracts.inputs import ContextInput
from cdrisk.contracts.observations import CONTEXT, Observation
from cdrisk.inputs.kind import Column, MissingInput, ModelInput, Rows

OLDEST = 120
_MALE: dict[str | None, float] = {"male": 1, "female": 0}
_REQUESTS = {"age": "needs the patient's date of birth", "male": "needs the patient's sex, as female or male"}


class Fact(ModelInput):
    is_of_specimen = False

    def __init__(self, spec: ContextInput) -> None:
        super().__init__(spec, TOXIN if spec.fact == "toxin_positive" else CONTEXT, spec.fact)
        self._fact = spec.fact

    def pick(self, chart: Chart, subject: Subject) -> Pick:
        match self._fact:
            case "age":
                age = age_at(born, subject.anchor) if (born := chart.birth_date()) else -1
                # Registers write 1 January 1900 or the like for a date that they do not know.
                return Pick(fact=age if 0 <= age <= OLDEST else None)
            case "male":
                return Pick(fact=_MALE.get(chart.context.sex if chart.context else None))
            case "dialysis":
                return Pick(fact=bool(chart.context and chart.context.is_on_dialysis))
            case "recurrent":
                return Pick(fact=is_recurrent(chart, subject))
            case "toxin_positive":
                return super().pick(chart, subject)

    def _choose(self, results: list[Observation], subject: Subject) -> Pick:
        """One positive toxin is enough."""
        results = sorted(results, key=lambda one: (not is_positive(one), bool(one.doubt), in_time(one)))
        doubts = tuple(one for one in results if one.doubt)[:DOUBTS_KEPT]
        chosen = next((one for one in results if one.value), None)
        return Pick((chosen,), doubts, fact=is_positive(chosen)) if chosen else Pick((), doubts)

    def read(self, picks: Sequence[Pick]) -> Column:
        missing = {n: Rows(missing=(MissingInput(self, pick),)) for n, pick in enumerate(picks) if pick.fact is None}
        return Column([() if pick.fact is None else (float(pick.fact),) for pick in picks], missing)

    def request(self, pick: Pick, subject: Subject, wording: Wording) -> str | None:
        return _REQUESTS.get(self._fact)
