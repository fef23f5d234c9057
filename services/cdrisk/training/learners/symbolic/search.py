"""The search keeps a niche of candidates for each size, so that short formulas never compete with long ones."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from operator import attrgetter
from random import Random
from typing import NamedTuple

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.training.learners.symbolic.expression import Node, subtrees
from cdrisk.training.learners.symbolic.input_ranking import InputRanking, forms_of
from cdrisk.training.learners.symbolic.mutation import Genome, Mutator, size_of
from cdrisk.training.learners.symbolic.regression import regress, single
from cdrisk.training.learners.symbolic.terms import Terms

NICHE = 4
CHILDREN = 200
BATCH_CELLS = 2**17

# These penalties, in nats of log loss, apply to each choice that could have fitted noise.
PRICE_OF_NODE = 0.1
PRICE_OF_TERM = 1.0
PRICE_OF_KIND = {"number": 1.0, "min": 1.0, "max": 1.0}
PRICE_OF_LOG_INPUTS = 0.1
PRICE_OF_LOG_RANK = 0.6


class Candidate(NamedTuple):
    genome: Genome
    weights: list[float]
    """The intercept comes first, and then the weight of each standardised term."""
    cost: float
    best_inputs: list[int]


class FormulaSearch:
    """`trends` gives, for some columns, the only way in which they may move the risk."""

    def __init__(self, terms: Terms, outcomes: Floats, max_nodes: int, trends: Mapping[int, int], seed: int) -> None:
        self._terms, self._max_nodes, self._trends = terms, max_nodes, trends
        self._outcomes = single(outcomes)
        self._random = Random(seed)
        self._mutator = Mutator(terms, self._random)
        self._ranking = InputRanking(terms)
        self._niches: dict[int, list[Candidate]] = defaultdict(list)
        self._tried: set[Genome] = set()

        residuals = self._outcomes - self._outcomes.mean()
        width = len(terms.inputs)
        # An input that tells little by itself is the likeliest to help by chance.
        self._price_of_input = {
            index: PRICE_OF_LOG_INPUTS * math.log(width) + PRICE_OF_LOG_RANK * math.log(rank)
            for rank, index in enumerate(self._ranking.ranked(residuals, width), 1)
        }
        singles = [term for index in self._ranking.ranked(residuals) for term in forms_of(index)]
        self._consider((term,) for term in singles + self._ranking.products(residuals))

    def next_generation(self) -> None:
        """A child replaces the costliest candidate of its own size."""
        if parents := [candidate for niche in self._niches.values() for candidate in niche]:
            pairs = (self._random.choices(parents, k=2) for _ in range(CHILDREN))
            self._consider(self._mutator.child(one.genome, other.genome, one.best_inputs) for one, other in pairs)

    def front(self) -> list[Candidate]:
        """It gives each candidate that costs less than all shorter ones, shortest first. The last is the best."""
        front: list[Candidate] = []
        for _, niche in sorted(self._niches.items()):
            if niche and (not front or niche[0].cost < front[-1].cost):
                front.append(niche[0])
        return front

    def _consider(self, genomes: Iterable[Genome]) -> None:
        ones = np.ones_like(self._outcomes)
        batches: dict[int, dict[Genome, list[Floats]]] = defaultdict(dict)
        for genome in genomes:
            if genome in self._tried or size_of(genome) > self._max_nodes:
                continue
            self._tried.add(genome)
            design = [values for term in genome if (values := self._terms.standardised(term)) is not None]
            if len(design) == len(genome):
                batch = batches[len(genome)]
                batch[genome] = [ones, *design]
                if len(batch) * len(ones) > BATCH_CELLS:
                    self._weigh(batches.pop(len(genome)))
        for batch in batches.values():
            self._weigh(batch)

    def _weigh(self, batch: dict[Genome, list[Floats]]) -> None:
        weights, losses, residuals = regress(np.array(list(batch.values())), self._outcomes)
        for fit in zip(batch, weights.tolist(), losses.tolist(), residuals, strict=True):
            self._place(*fit)

    def _place(self, genome: Genome, weights: list[float], loss: float, residuals: Floats) -> None:
        niche = self._niches[size_of(genome)]
        highest = niche[-1].cost if len(niche) == NICHE else math.inf
        if (
            loss < highest
            and (cost := loss + sum(map(self._price, genome))) < highest
            and all(map(self._keeps_trends, genome, weights[1:]))
        ):
            niche.append(Candidate(genome, weights, cost, self._ranking.ranked(residuals)))
            niche.sort(key=attrgetter("cost"))
            del niche[NICHE:]

    def _price(self, term: Node) -> float:
        price = PRICE_OF_TERM + PRICE_OF_NODE * term.size
        for kind, _, value, _ in subtrees(term):
            price += self._price_of_input[int(value)] if kind == "input" else PRICE_OF_KIND.get(kind, 0)
        return price

    def _keeps_trends(self, term: Node, weight: float) -> bool:
        measured = self._terms.measured(term)
        return measured is not None and all(
            trend * weight * self._trends[index] > 0
            for index, trend in measured.trends.items()
            if index in self._trends
        )
