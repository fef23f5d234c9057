import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from skbio.stats.composition import ancom as skbio_ancom

from cdrisk.research.explore import diversity, networks, ranks
from cdrisk.research.explore.ancom import ancom, separable
from cdrisk.research.explore.sparcc import sparcc
from cdrisk.research.explore.statistics import q_values

TAXA = [f"t{number:02}" for number in range(30)]
PLANTED = {("t01", "t02"): 0.8, ("t05", "t20"): -0.7, ("t10", "t11"): 0.6}


def sequenced(logs, random, depths=(2_000, 50_000)):
    """The first taxon varies widely, which moves every other share."""
    amounts = np.exp(logs * np.r_[3, np.ones(29)] + np.r_[4, np.linspace(1, -2, 29)])
    reads = random.multinomial(random.integers(*depths, len(logs)), amounts / amounts.sum(axis=1, keepdims=True))
    return pd.DataFrame(reads, columns=TAXA)


def edges(table):
    return {tuple(sorted(edge)) for edge in networks.network(table).edges}


def planted(random):
    truth = pd.DataFrame(np.eye(30), TAXA, TAXA)
    for (one, other), r in PLANTED.items():
        truth.loc[one, other] = truth.loc[other, one] = r
    return sequenced(random.multivariate_normal(np.zeros(30), truth, 300), random)


@pytest.mark.parametrize("seed", range(3))
def test_sparcc_recovers_planted_correlations_and_no_others(seed):
    random = np.random.default_rng(seed)
    found = sparcc(planted(random), random)
    assert edges(found) == set(PLANTED)
    assert found.set_index(["taxon", "with"])["r"][list(PLANTED)].to_dict() == pytest.approx(PLANTED, abs=0.25)


def test_sparcc_recovers_them_from_shares_but_may_tie_a_bloom_to_the_taxa_that_it_hides():
    random = np.random.default_rng(0)
    found = edges(sparcc(diversity.as_reads(diversity.shares_of(planted(random))), random))
    assert set(PLANTED) <= found <= {*PLANTED, *(("t00", rare) for rare in TAXA[-4:])}


@pytest.mark.parametrize("seed", range(3))
def test_sparcc_finds_nothing_in_independent_taxa_where_pearson_on_shares_does(seed):
    random = np.random.default_rng(seed)
    reads = sequenced(random.normal(size=(300, 30)), random)
    found, shares = sparcc(reads, random), diversity.shares_of(reads)
    pearson = stats.pearsonr(shares[found["taxon"]], shares[found["with"]], axis=0)
    assert edges(found) == set()
    assert len(edges(found.assign(r=pearson.statistic, q=q_values(pearson.pvalue)))) > 50


def test_ancom_without_covariates_counts_as_scikit_bio_does():
    random, is_case = np.random.default_rng(0), np.arange(80) < 40
    reads = sequenced(random.normal(size=(80, 30)) + np.outer(is_case, np.linspace(-1.5, 1.5, 30)), random)
    theirs, _ = skbio_ancom(reads + 1, pd.Series(is_case), p_adjust="bh")
    ours = ancom(reads, is_case, reads[[]]).set_index("taxon")["W"]
    assert ours.nunique() > 5
    # Its correction counts a taxon's ratio to itself as a finding, which can let one more ratio pass.
    assert set(theirs["W"] - ours) <= {0, 1}
    assert (theirs["W"] - ours).mean() < 0.1


def test_ancom_keeps_the_effect_of_the_label_and_drops_that_of_a_covariate():
    random, is_case = np.random.default_rng(0), np.arange(200) < 100
    age, logs = random.normal(size=200) + 1.5 * is_case, random.normal(size=(200, 30))
    logs[:, 3] += 2 * is_case
    logs[:, 7] += age
    reads = sequenced(logs, random)
    plain, adjusted = (
        ancom(reads, is_case, terms).query("differs") for terms in (reads[[]], pd.DataFrame({"age": age}))
    )
    assert (set(plain["taxon"]), set(adjusted["taxon"])) == ({"t03", "t07"}, {"t03"})
    assert adjusted["log2 change"].item() > 1


def test_a_group_that_fills_its_own_batches_cannot_be_adjusted_for_them():
    is_case = np.arange(12) < 6
    assert not separable(is_case, pd.DataFrame({"run": list("aaabbbcccddd")}))
    assert separable(is_case, pd.DataFrame({"run": list("aaabbbbccddd")}))


def test_permanova_credits_a_batch_and_not_the_label_that_goes_with_it():
    random, batch = np.random.default_rng(0), np.arange(120) < 60
    label = batch ^ (random.random(120) < 0.15)
    distances = squareform(pdist(random.normal(size=(120, 5)) + batch[:, None]))
    terms = pd.DataFrame({"label": label, "batch": batch}).astype(str)
    q = diversity.permanova(distances, terms, random).set_index(["term", "given"])["q"]
    assert q["label", "nothing"] < 0.01 < 0.05 < q["label", "the others"]
    assert q["batch", "the others"] < 0.01


def test_dunn_on_two_groups_is_mann_whitney_with_ties_and_gaps():
    values, groups = pd.DataFrame({"x": [1, 2, 2, 3, np.nan, 2, 5, 5, 7, 8]}), pd.Series(list("aaaaabbbbb"))
    expected = stats.mannwhitneyu([1, 2, 2, 3], [2, 5, 5, 7, 8], use_continuity=False, method="asymptotic")
    [row] = ranks.dunn(values, groups).itertuples()
    assert row.z < 0
    assert row.p == pytest.approx(expected.pvalue)


def test_three_groups_get_kruskal_wallis_and_a_constant_gets_no_test():
    scores = [[45, 70, 29, 15, 21], [40, 20, 30, 42], [65, 95, 80, 70, 85, 73]]
    groups = pd.Series(np.repeat(list("abc"), list(map(len, scores))))
    varied, constant = ranks.compare_groups(pd.DataFrame({"x": np.concatenate(scores), "y": 1}), groups).to_dict(
        "records"
    )
    assert (varied["test"], varied["q"]) == ("Kruskal-Wallis", pytest.approx(stats.kruskal(*scores).pvalue))
    assert varied["correlation ratio"] == pytest.approx((6780 / 9640) ** 0.5)
    assert np.isnan(constant["q"])


def test_an_outlier_is_one_within_its_own_group():
    values, groups = pd.DataFrame({"x": [1, 2, 3, 4, 50, 48, 49, 50, 51, 52]}), pd.Series(list("aaaaabbbbb"))
    assert np.flatnonzero(ranks.outliers(values, groups)["x"]).tolist() == [4]


def test_spearman_leaves_out_only_the_samples_that_lack_the_marker():
    random = np.random.default_rng(0)
    shares, marker = pd.DataFrame({"t": random.integers(5, size=40)}), random.normal(size=40)
    marker[:7] = np.nan
    [row] = ranks.spearman(shares, pd.DataFrame({"m": marker})).itertuples()
    assert (row.samples, row.rho, row.p) == pytest.approx((33, *stats.spearmanr(shares["t"][7:], marker[7:])))


def test_netshift_names_the_taxon_that_became_a_hub():
    found = networks.netshift(nx.path_graph("abcde"), nx.star_graph("eabcd")).set_index("taxon")
    assert found.index[found["driver"]].tolist() == ["e"]
    assert found.loc["e", "NESH"] == pytest.approx(1 - 1 / 4 + 3 / 4 + 3 / 4)


def test_two_triangles_have_the_summary_that_they_should():
    expected = {"nodes": 6, "edges": 6, "average degree": 2, "density": 0.4, "clustering": 1, "modularity": 0.5}
    assert networks.summary(nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))) == pytest.approx(expected)
