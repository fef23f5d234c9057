"""These sections of the report cover single taxa and markers, and their correlations."""

import numpy as np
import pandas as pd

from cdrisk.research.explore import ancom, networks, plots, ranks, sparcc
from cdrisk.research.explore.diversity import as_reads, shares_of
from cdrisk.research.explore.frames import MAX_LABELS, CohortFrames
from cdrisk.research.explore.overview import by_group, markers_of, profiles_of
from cdrisk.research.explore.parts import SHOWN, CsvTable, LeftOut, Parts, common_taxa, shown
from cdrisk.research.explore.statistics import LEVEL, q_values
from cdrisk.training.cards.page import Text

MIN_COMPARED, MIN_NETWORK = 5, 20
MAX_COMPARED_TAXA, MAX_NETWORK_TAXA = 500, 100


def differential_abundance(frames: CohortFrames) -> Parts:
    abundances, tables = as_reads(profiles_of(frames)), []
    groups, case = frames.groups[abundances.index], frames.case
    yield Text(
        "ANCOM tests the ratio of each taxon to every other, among the taxa in a tenth of either group or more. "
        f"A taxon differs if {ancom.DETECTED_AT:.0%} of its ratios do, after correction."
    )
    for other in groups[groups != case].value_counts().index[:MAX_LABELS]:
        rows = groups.index[groups.isin([case, other])]
        covariates = frames.covariates_for(rows)
        tied = [name for name in covariates if not _separable(groups == case, covariates[[name]].dropna())]
        covariates = covariates.drop(columns=tied).dropna()
        is_case, table = groups[covariates.index] == case, abundances.loc[covariates.index]
        taxa = common_taxa(table[is_case], 0.1, MAX_COMPARED_TAXA).union(
            common_taxa(table[~is_case], 0.1, MAX_COMPARED_TAXA)
        )
        if min(is_case.sum(), (~is_case).sum(), len(taxa)) < MIN_COMPARED or not _separable(is_case, covariates):
            yield Text(
                f"{case} against {other} is left out: too few samples or taxa, or the covariates give the group away."
            )
            continue
        found = ancom.ancom(table[taxa], is_case.to_numpy(), covariates)
        tables.append(found.assign(group=case, against=other))
        differing = found[found["differs"]]
        yield Text(
            f"{case} against {other}: {len(differing)} of {len(taxa)} taxa differ in {len(table):,} samples, "
            f"adjusted for {', '.join(covariates.columns) or 'nothing'}.{frames.unused_covariates(rows)}"
        )
        if tied:
            yield Text(
                f"These groups cannot be told apart from {', '.join(tied)}, which may cause every difference.", True
            )
        if len(differing):
            yield plots.changes(differing.head(2 * SHOWN), case, other)
    if tables:
        yield CsvTable("ancom", pd.concat(tables))
        yield Text(f"Every taxon is in ancom.csv. A plot shows at most {2 * SHOWN} of those that differ.")


def _separable(is_case: pd.Series, covariates: pd.DataFrame) -> bool:
    return ancom.separable(is_case[covariates.index].to_numpy(), covariates)


def markers(frames: CohortFrames) -> Parts:
    values = markers_of(frames)
    strongest = ranks.compare_groups(values, frames.groups).sort_values("p")["measure"][:8]
    yield plots.boxes(values[strongest], frames.groups)
    note = "The correlation ratio runs from 0 to 1, where the group fixes the value. A bound such as <5 counts as 5."
    yield from by_group("marker", values, frames.groups, note)
    assert frames.markers is not None
    is_outlier = ranks.outliers(frames.markers, frames.groups)
    cells = frames.markers.where(is_outlier).rename_axis(columns="marker").stack().dropna().rename("value")
    yield CsvTable("outliers", pd.concat([frames.ids, frames.groups], axis=1).join(cells.reset_index(1), how="inner"))
    counts = is_outlier.sum().rename_axis("marker").sort_values(ascending=False, kind="stable")
    note = (
        f"{is_outlier.any(axis=1).sum():,} samples have a value over 1.5 interquartile ranges outside the middle half "
        "of their group. None is removed, and outliers.csv names them."
    )
    yield from shown(
        "outlier-counts", "Outliers", counts.reset_index(name="outliers"), note, counts.reset_index(name="outliers")[:5]
    )


def taxa_with_markers(frames: CohortFrames) -> Parts:
    abundances, values = profiles_of(frames), markers_of(frames)
    shares = shares_of(abundances.loc[abundances.index.intersection(values.index)])
    tables = [
        ranks.spearman(part[common_taxa(part, 0.5, MAX_COMPARED_TAXA)], values.loc[part.index]).assign(group=group)
        for group, part in shares.groupby(frames.groups)
    ]
    if not any(map(len, tables)):
        raise LeftOut(f"no group has {ranks.MIN_PAIRS} samples with both a profile and markers")
    table = pd.concat(filter(len, tables), ignore_index=True).sort_values("p", kind="stable")
    table["q"] = q_values(table["p"])
    found = table[table["q"] < LEVEL]
    yield Text(
        f"{len(found):,} of {len(table):,} Spearman correlations hold after correction. They are taken within each "
        "group, so that the label causes none, for the taxa in half of its samples or more."
    )
    for group, part in table.groupby("group"):
        top = part[
            part["taxon"].isin(part["taxon"].unique()[:SHOWN]) & part["marker"].isin(part["marker"].unique()[:20])
        ]
        rho, q = (top.pivot(index="taxon", columns="marker", values=column) for column in ("rho", "q"))
        if (q < LEVEL).any(axis=None):
            yield plots.heat_map(rho, q < LEVEL, group)
    yield from shown("taxon-marker", "The strongest", table, top=table.head(max(len(found), 5)))


def taxon_networks(frames: CohortFrames) -> Parts:
    tables, random = {}, np.random.default_rng(frames.recipe.seed)
    parts = dict(list(as_reads(profiles_of(frames)).groupby(frames.groups)))
    for group, part in sorted(parts.items(), key=lambda item: (item[0] != frames.case, -len(item[1])))[:MAX_LABELS]:
        taxa = common_taxa(part, 0.2, MAX_NETWORK_TAXA)
        if len(part) >= MIN_NETWORK and len(taxa) >= sparcc.MIN_TAXA:
            tables[group] = sparcc.sparcc(part[taxa], random)
    needs = f"{MIN_NETWORK} independent samples and {sparcc.MIN_TAXA} common taxa"
    if not tables:
        raise LeftOut(f"no group has {needs}")
    yield Text(
        f"SparCC of up to {MAX_NETWORK_TAXA} taxa in a fifth of a group or more, with {sparcc.BOOTSTRAPS} bootstraps. "
        f"An edge has q < {LEVEL} and a correlation of {networks.MIN_CORRELATION} or more: "
        "orange if positive, blue if negative."
    )
    if left_out := [group for group in parts if group not in tables]:
        yield Text(f"Left out: {', '.join(left_out)}. Networks are for the {MAX_LABELS} main groups that have {needs}.")
    yield CsvTable("sparcc", pd.concat(table.assign(group=group) for group, table in tables.items()))
    graphs = {group: networks.network(table) for group, table in tables.items()}
    if linked := {group: graph for group, graph in graphs.items() if graph}:
        yield plots.graphs(linked)
    sizes = [{"group": group, "samples": len(parts[group]), **networks.summary(one)} for group, one in graphs.items()]
    yield from shown("networks", "The networks", pd.DataFrame(sizes), "A small group finds fewer of its true edges.")
    others = [group for group in graphs if group != frames.case and frames.case in graphs]
    shifts = [networks.netshift(graphs[other], graphs[frames.case]).assign(**{"from": other}) for other in others]
    if not any(map(len, shifts)):
        yield Text(f"NetShift is left out: the network of {frames.case} shares no linked taxa with another.")
        return
    table = pd.concat(filter(len, shifts))
    drivers = table[table["driver"]].drop(columns="driver")
    yield Text(
        f"NetShift finds {drivers['taxon'].nunique()} driver taxa: linked anew, and more central, in {frames.case}."
    )
    note = "NESH runs from 0, the same neighbours, to 3. It is a ranking and has no p-value."
    yield from shown(
        "netshift",
        f"Drivers of the change to {frames.case}",
        table,
        note,
        drivers.groupby("from").head(SHOWN // len(others)),
    )
