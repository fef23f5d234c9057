"""What `score` and `replay` give back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from cdrisk.contracts.alerts import Alert
from cdrisk.contracts.errors import CdriskError, Refusal
from cdrisk.contracts.risks import Risk
from cdrisk.formats.source import PassedOver

if TYPE_CHECKING:
    import pandas as pd

_TIME = "datetime64[us, UTC]"
_COLUMNS = {
    **dict.fromkeys(("patient_id", "authority", "question", "episode_id", "unit", "status", "label"), "object"),
    **dict.fromkeys(("score", "probability"), "float64"),
    **dict.fromkeys(("alert", "notify", "in_doubt", "recurrent"), "bool"),
    **dict.fromkeys(("as_of", "valid_until", "issued_at"), _TIME),
    **dict.fromkeys(("reason", "caveats", "model", "model_version", "evidence"), "object"),
    **dict.fromkeys(("basis", "contributions", "class_scores", "risk_id"), "object"),
}


@dataclass(frozen=True, repr=False)
class Results:
    risks: Sequence[Risk]
    refused: Sequence[Refusal]
    """These inputs could not be used. The risks rest on the rest."""
    passed_over: Mapping[PassedOver, int]
    """This counts what was read and is of no use, such as each code that cdrisk does not know."""
    alerts: Sequence[Alert] = ()
    """A replay also gives what people would have been told."""

    def __repr__(self) -> str:
        counts = len(self.risks), len(self.refused), sum(self.passed_over.values())
        return "<Results: {:,} risks, {:,} refused, {:,} passed over>".format(*counts)

    def to_pandas(self) -> "pd.DataFrame":
        """Gives a row for each risk, with the same columns and types even if there is none."""
        try:
            import pandas as pd
        except ModuleNotFoundError:
            raise CdriskError("to_pandas needs pandas. Install it with: pip install pandas") from None
        return pd.DataFrame(map(_row, self.risks), columns=list(_COLUMNS)).astype(_COLUMNS)


def _row(risk: Risk) -> dict[str, object]:
    return asdict(risk) | {
        "model": risk.model.name,
        "model_version": risk.model.version,
        "evidence": risk.model.evidence,
        "basis": list(map(asdict, risk.basis)),
        "contributions": list(map(asdict, risk.contributions)),
    }
