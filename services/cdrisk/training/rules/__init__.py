"""These models learn from no cohort. Each has a function that publishes it in a registry."""

from cdrisk.training.rules import escmid, idsa, ribotype_peaks

RULES = {"idsa-severity": idsa.build, "escmid-severity": escmid.build, "ribotype-peaks": ribotype_peaks.build}
