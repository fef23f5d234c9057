"""The demo's patients. All of them are made up."""

import random
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

from cdrisk.cli.demo.spectra import made_up_spectrum
from cdrisk.clinical.labs.analytes import ANALYTES
from cdrisk.contracts.events import LabEvent, Profile, Result, Visit

_WARD, _OTHER_WARD = Visit("admission", "4W", "412", "A"), Visit("admission", "2N", "207", "B")
_INTENSIVE_CARE = Visit("transfer", "ICU", "3")
_DISTURBED_GUT = {
    "Enterococcus": 9000,
    "Escherichia": 5200,
    "Bacteroides": 1400,
    "Lactobacillus": 900,
    "Clostridioides": 600,
    "Veillonella": 300,
    "Streptococcus": 150,
}
_SOUND_GUT = {
    "Faecalibacterium prausnitzii": 17.5,
    "Eubacterium rectale": 15.2,
    "Bacteroides uniformis": 14.1,
    "Prevotella copri": 12.4,
    "Ruminococcus bromii": 10.3,
    "Bifidobacterium adolescentis": 9.6,
    "Alistipes putredinis": 8.8,
    "Alistipes shahii": 5.2,
    "Roseburia intestinalis": 4.7,
    "Sutterella wadsworthensis": 2.2,
}
_IMMUNE_PANEL = {
    **{"gcsf": 310, "il1b": 2, "il2": 3, "il4": 8, "il6": 48, "il8": 60, "il10": 12, "il13": 5, "il15": 6},
    **{"mcp1": 520, "vegf": 180, "tnf_alpha": 24},
    **{f"{isotype}_toxin_{toxin}": 40 for isotype in ("iga", "igg", "igm") for toxin in "ab"},
}
_HOST_PROTEINS = {
    **{"crp": 140, "procalcitonin": 3.2, "ferritin": 480, "ngal": 420, "mxa": 6, "trail": 22, "ip10": 260},
    **{"tnf_alpha": 20, "il2": 3, "il4": 8, "il6": 90, "il8": 45, "il10": 9},
}


class Arrival(NamedTuple):
    caption: str
    event: LabEvent


def arrivals(round_: int = 0) -> Iterator[Arrival]:
    """Each arrival changes a risk. Later rounds bring other patients, with values that vary."""
    rng, start = random.Random(round_), datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(hours=50)

    def varied(amounts: Mapping[str, float]) -> dict[str, float]:
        return {
            name: round(amount * (rng.lognormvariate(0, 0.3) if round_ else 1), 1) for name, amount in amounts.items()
        }

    def labs(**amounts: float) -> list[Result]:
        return [Result(name, amount, ANALYTES[name].unit) for name, amount in varied(amounts).items()]

    def arrival(name: str, hour: int, caption: str, **content: Any) -> Arrival:
        patient = f"{name}-{round_ + 1}"
        event = LabEvent(
            event_id=f"{patient}-{rng.getrandbits(24):06x}",
            patient_id=patient,
            authority="DEMO",
            specimen_id=f"{patient}-h{hour}",
            collected_at=start + timedelta(hours=hour),
            birth_date=date(1950, 1, 1),
            **content,
        )
        return Arrival(caption, event)

    yield arrival("ADA", 0, "stool NAAT is positive", results=[Result("cdiff_naat", "positive")], visit=_WARD)
    yield arrival("ADA", 2, "first bloods", results=labs(wbc=9.2, creatinine=0.9))
    yield arrival("ADA", 0, "16S profile of the stool", profile=Profile("16s", varied(_DISTURBED_GUT)))
    yield arrival("ADA", 46, "bloods of day 2", results=labs(wbc=24.6, creatinine=1.9))
    yield arrival(
        "ADA", 49, "moved to intensive care, with worse bloods", results=labs(wbc=41.3), visit=_INTENSIVE_CARE
    )
    yield arrival("ADA", 3, "serum immune markers", results=labs(**_IMMUNE_PANEL))
    ribotype = rng.choice(["RT027", "RT181", "other", "other"]) if round_ else "RT027"
    yield arrival("ADA", 0, "MALDI-TOF of the isolate", spectrum=made_up_spectrum(ribotype, round_))
    yield arrival(
        "BEN",
        40,
        "toxin test and blood count",
        results=[Result("cdiff_toxin", "positive"), *labs(wbc=32)],
        visit=_OTHER_WARD,
    )
    yield arrival("BEN", 40, "the count was another patient's", status="cancelled", results=[Result("wbc")])
    yield arrival("CLEO", 44, "MetaPhlAn 2 profile", profile=Profile("metaphlan2", varied(_SOUND_GUT)))
    yield arrival("DEV", 48, "host proteins in a fever", results=labs(**_HOST_PROTEINS))
