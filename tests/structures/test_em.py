"""Learning the tables of a given graph from rows with gaps, and from an expert's network."""

import math

import numpy as np
import pandas as pd
import pytest

import pgfs
from pgfs.learning import em
from tests.formats.support import CLINIC, DIAGRAM
from tests.structures.test_learn_network import COLLIDER, COPY, ROWS, STATES, arcs


def with_gaps(frame, share, seed=0):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


def enumerated_counts(codes, sizes, families, tables):
    counts, log_likelihood = [np.zeros_like(table) for table in tables], 0
    for row in codes:
        cases = [case for case in np.ndindex(*sizes) if ((row < 0) | (row == case)).all()]
        cells = [[tuple(case[member] for member in family) for family in families] for case in cases]
        chances = np.array([math.prod(map(np.ndarray.__getitem__, tables, own)) for own in cells])
        log_likelihood += np.log(chances.sum()) * (row < 0).any()
        for own, share in zip(cells, chances / chances.sum(), strict=True):
            for count, cell in zip(counts, own, strict=True):
                count[cell] += share
    return counts, log_likelihood


@pytest.mark.parametrize("seed", range(8))
def test_expected_counts_equal_enumeration(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, 6).tolist()
    families = [[*rng.permutation(child)[: rng.integers(4)].tolist(), child] for child in range(6)]
    tables = [rng.dirichlet(np.ones(sizes[own[-1]]), [sizes[p] for p in own[:-1]]) for own in families]
    codes = rng.integers(0, sizes, (6, 6))
    codes = np.where(rng.random((6, 6)) < rng.choice([0, 0.5, 0.5, 1], 6), -1, codes)[[0, 0, *range(6)]]
    counts, log_likelihood = em.ExpectedCounts(codes, sizes, families)(tables)
    expected, expected_log_likelihood = enumerated_counts(codes, sizes, families, tables)
    assert log_likelihood == pytest.approx(expected_log_likelihood)
    for ours, theirs in zip(counts, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_thousands_of_children_do_not_underflow():
    families, row = [[0], *([0, child] for child in range(1, 3001))], [[-1] + [0, 1] * 1500]
    tables = [np.array([0.3, 0.7]), *[np.array(COPY)] * 3000]
    counts, log_likelihood = em.ExpectedCounts(np.array(row), [2] * 3001, families)(tables)
    np.testing.assert_allclose(counts[0], [0.3, 0.7])
    assert log_likelihood == pytest.approx(1500 * np.log(0.85 * 0.15))


@pytest.mark.parametrize("graph", [COLLIDER, sorted(arcs(COLLIDER))], ids=["network", "arcs"])
def test_labels_missing_for_a_seen_reason_do_not_bias_the_tables(graph):
    frame = ROWS.assign(y=with_gaps(ROWS["y"], 0.8).where(ROWS["c"] == "yes", ROWS["y"]))
    assert abs((frame["c"][frame["y"] == "yes"] == "yes").mean() - 0.85) > 0.2
    network = pgfs.learn_network(frame, "y", graph)
    for name in COLLIDER.variables:
        np.testing.assert_allclose(network.table(name), COLLIDER.table(name), atol=0.05)


def test_complete_rows_are_counted_once_and_added_to_the_experts_cases(monkeypatch):
    monkeypatch.delattr(em, "_expect")
    cases = pd.DataFrame({"flu": ["yes"] * 5, "AGE": "old", "fever": "low"})
    network = pgfs.learn_network(cases, "flu", CLINIC, prior_rows=20)
    assert [network.states(name) for name in network.variables] == [*map(CLINIC.states, CLINIC.variables)]
    np.testing.assert_allclose(network.table("flu"), [18 / 25, 7 / 25])
    np.testing.assert_allclose(network.table("fever")[1], [[0.4, 0.6], [0.25, 0.75], [8 / 25, 17 / 25]])


def test_without_prior_rows_complete_data_gives_the_tables_of_the_bare_arcs():
    assert pgfs.learn_network(ROWS, "y", COLLIDER) == pgfs.learn_network(ROWS, "y", sorted(arcs(COLLIDER)))


@pytest.mark.parametrize("frame", [ROWS.drop(columns="c"), ROWS.assign(c=None), ROWS.drop(columns="y")])
def test_a_variable_that_was_never_recorded_keeps_the_link(frame):
    network = pgfs.learn_network(frame, "y", COLLIDER)
    beliefs = [pgfs.posterior(each, "y", {"d": "yes"}) for each in (network, COLLIDER)]
    np.testing.assert_allclose(*beliefs, atol=0.05)


def test_a_hidden_cause_is_found_from_bare_arcs():
    truth = pgfs.Network({"h": (STATES, [], [0.3, 0.7]), **dict.fromkeys("abcy", (STATES, ["h"], COPY))})
    frame, graph = truth.sample(3000, 0).drop(columns="h"), dict.fromkeys("abcy", "h")
    network = pgfs.learn_network(frame, "y", graph, hidden={"h": 2})
    assert (network.info("h").role, "h" in network.observable) == ("hidden", False)
    np.testing.assert_allclose(sorted(network.table("h")), [0.3, 0.7], atol=0.04)
    with pytest.warns(pgfs.InputWarning, match="'h' is empty in every row"):
        assert pgfs.learn_network(frame.assign(h=None), "y", graph) == network


def test_names_that_differ_only_in_case_stay_apart():
    expert = pgfs.Network({"x": (STATES, [], [0.5, 0.5]), "X": (STATES, ["x"], COPY)})
    np.testing.assert_allclose(pgfs.learn_network({"x": STATES * 9}, "x", expert).table("X"), COPY)


def test_latents_of_a_pgmpy_graph_are_hidden():
    from pgmpy.base import DAG

    network = pgfs.learn_network(ROWS[:100], "y", DAG([("h", "y"), ("h", "c")], latents={"h"}))
    assert (network.parents("c"), network.info("h").role) == (("h",), "hidden")


def test_cases_that_the_expert_rules_out_are_learned_from():
    expert = pgfs.Network({"a": (STATES, [], [0.5, 0.5]), "y": (STATES, ["a"], [[1, 0], [1, 0]])})
    network = pgfs.learn_network({"a": [None] * 10, "y": ["yes"] * 10}, "y", expert, prior_rows=5)
    assert pgfs.posterior(network, "y")["yes"] == pytest.approx(0.5, abs=0.1)


def test_all_else_that_the_expert_wrote_is_kept():
    expert = DIAGRAM.with_info({"age": {"edges": [0, 18, 65, 120], "price": 2}})
    cases = with_gaps(expert.sample(300, 0).assign(age=70.5, ward=[1, 2, 3] * 100), 0.2)
    network = pgfs.learn_network(cases, "flu", expert, prior_rows=1)
    assert (network.decision, network.prices, [*network.utilities]) == (
        "care",
        {"age": 2},
        ["health", "bill"],
    )
    assert (network.table("age").argmax(), network.parents("ward")) == (2, ())


def test_decisions_are_the_targets_own_values():
    expert = pgfs.Network({"ill": ([True, False], [], [0.5, 0.5]), "a": (STATES, ["ill"], COPY)})
    network = pgfs.learn_network({"ill": [True, False], "a": STATES}, "ill", expert)
    assert pgfs.Acquirer(network, "ill").acquire({"a": "no"}).decision is True


def test_a_column_with_none_of_the_experts_states_gets_its_own():
    frame = CLINIC.sample(200, 0).assign(age=np.random.default_rng(0).normal(40, 9, 200))
    with pytest.warns(pgfs.InputWarning, match="No value of 'age'"):
        assert len(pgfs.learn_network(frame, "flu", CLINIC, bins=4).states("age")) == 4
    with pytest.raises(pgfs.InputError, match="not a state of 'age'"):
        pgfs.learn_network(frame, "flu", CLINIC, prior_rows=5)


def test_a_misspelt_column_is_pointed_out():
    with pytest.warns(pgfs.InputWarning, match=r"No column records 'fever'.*'fevre'"):
        pgfs.learn_network(CLINIC.sample(20, 0).rename(columns={"fever": "fevre"}), "flu", CLINIC)


def test_past_the_limit_gaps_are_skipped_if_that_can_do(monkeypatch):
    monkeypatch.setattr(em, "MOST_ROW_CELLS", 5)
    with pytest.warns(pgfs.InputWarning, match="counted on the rows that have all"):
        network = pgfs.learn_network(with_gaps(ROWS, 0.3), "y", COLLIDER)
    np.testing.assert_allclose(network.table("d"), COPY, atol=0.05)
    with pytest.raises(pgfs.TooLargeError, match="Filling the gaps"):
        pgfs.learn_network(ROWS.drop(columns=["a", "b", "c"]), "y", COLLIDER)


@pytest.mark.parametrize(
    ("frame", "structure", "options", "message"),
    [
        (ROWS, "naive", {"prior_rows": 5}, "structure must be a Network"),
        (ROWS, COLLIDER, {"prior_rows": -1}, "prior_rows is a count"),
        (ROWS, COLLIDER, {"hidden": {"h": 2}}, "hidden goes with a graph"),
        (ROWS, [("a", "y")], {"hidden": {"a": 2}}, "'a' has values"),
        (ROWS, [("h", "y")], {}, "'h' is not a column"),
        (ROWS.assign(y=None), [("a", "y")], {}, "'y' is empty in every row"),
        (ROWS[:4].assign(a=["no", "yes", "yse", "no"]), COLLIDER, {}, "Row 2: 'yse' is not a state of 'a'"),
        (ROWS.add_prefix("other_"), COLLIDER, {}, "No column of the table"),
    ],
)
def test_misuse_is_named(frame, structure, options, message):
    with pytest.raises(pgfs.InputError, match=message):
        pgfs.learn_network(frame, "y", structure, **options)
