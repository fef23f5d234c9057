"""What a model lacks."""

from collections.abc import Sequence

from cdrisk.contracts.errors import Unfit
from cdrisk.contracts.manifest import AnyInput
from cdrisk.scoring.picks import Pick

Lack = tuple[AnyInput, Pick]


class Needs(Unfit):
    """Put in words only when shown, as the next model in rank often answers."""

    def __init__(self, lacks: Sequence[Lack], faults: Sequence[str] = ()) -> None:
        self.lacks, self.faults = lacks, faults


def least_needed(declined: Sequence[Unfit]) -> Sequence[Lack]:
    """What the model that is easiest to satisfy lacks. A ward can get a blood test sooner than a profile."""

    def effort(needs: Needs) -> tuple[int, int]:
        return len(needs.faults) + sum(spec.kind != "lab" for spec, _ in needs.lacks), len(needs.lacks)

    least = min((one for one in declined if isinstance(one, Needs)), key=effort, default=None)
    return least.lacks if least else ()


def faults_of(declined: Sequence[Unfit]) -> list[str]:
    """What is wrong with the inputs that are there."""
    return [fault for one in declined for fault in (one.faults if isinstance(one, Needs) else (str(one),))]
