"""What a model lacks."""

from collections.abc import Sequence

from cdrisk.clinical.picks import Pick
from cdrisk.contracts.errors import Abstention
from cdrisk.contracts.manifest import AnyInput

MissingInput = tuple[AnyInput, Pick]


class MissingInputs(Abstention):
    """Put in words only when shown, as the next model in rank often answers."""

    def __init__(self, lacks: Sequence[MissingInput], faults: Sequence[str] = ()) -> None:
        self.lacks, self.faults = lacks, faults


def least_needed(declined: Sequence[Abstention]) -> Sequence[MissingInput]:
    """What the model that is easiest to satisfy lacks. A ward can get a blood test sooner than a profile."""

    def effort(needs: MissingInputs) -> tuple[int, int]:
        return len(needs.faults) + sum(spec.kind != "lab" for spec, _ in needs.lacks), len(needs.lacks)

    least = min((one for one in declined if isinstance(one, MissingInputs)), key=effort, default=None)
    return least.lacks if least else ()


def faults_of(declined: Sequence[Abstention]) -> list[str]:
    """What is wrong with the inputs that are there."""
    return [fault for one in declined for fault in (one.faults if isinstance(one, MissingInputs) else (str(one),))]
