"""These models learn from no cohort. Each has a function that publishes it in a registry."""

from cdrisk.training.rules import idsa, ribotype_peaks

RULES = {"idsa-severity": idsa.build, "ribotype-peaks": ribotype_peaks.build}
