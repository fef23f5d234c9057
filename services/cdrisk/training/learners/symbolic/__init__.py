"""This learner uses genetic programming to find a formula that is short enough to read aloud."""

from cdrisk.training.learners.symbolic.learner import Symbolic

LEARNER = Symbolic
