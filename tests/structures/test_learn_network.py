import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import CategoricalNB

import pgfs
from tests.oracles import mutual_information
from tests.published.support import label_chain, patients

STATES = ["no", "yes"]
COPY = [[0.85, 0.15], [0.15, 0.85]]
COLLIDER = pgfs.Network.from_tables(
    {
        "a": (STATES, [], [0.5, 0.5]),
        "b": (STATES, [], [0.6, 0.4]),
        "y": (STATES, ["a", "b"], [[[0.95, 0.05], [0.4, 0.6]], [[0.4, 0.6], [0.05, 0.95]]]),
        "c": (STATES, ["y"], COPY),
        "d": (STATES, ["c"], COPY),
    }
)
ROWS = COLLIDER.sample(4000, random_state=0)


def arcs(network):
    return set(network.to_networkx().edges)


def links(network):
    return {frozenset(arc) for arc in arcs(network)}


def test_naive_bayes_matches_scikit_learn():
    network, flags = pgfs.learn_network(ROWS, "y", "naive", smoothing=1), ROWS == "yes"
    theirs = CategoricalNB(class_prior=network.table("y")).fit(flags.drop(columns="y"), flags["y"])
    ours = [pgfs.posterior(network, "y", row.drop("y")) for _, row in ROWS[:10].iterrows()]
    np.testing.assert_allclose(ours, theirs.predict_proba(flags.drop(columns="y")[:10]))


def test_the_tree_is_the_maximum_spanning_tree_given_the_class():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.standard_normal((500, 7)) @ rng.standard_normal((7, 7)) > 0, columns=[*"abcdefy"]
    )
    graph = nx.complete_graph([*"abcdef"])
    for first, second, edge in graph.edges(data=True):
        groups = table.groupby("y")
        edge["weight"] = sum(
            len(own) * mutual_information(pd.crosstab(own[first], own[second]).to_numpy())
            for _, own in groups
        )
    tree = {link for link in links(pgfs.learn_network(table, "y", "tree-augmented")) if "y" not in link}
    assert tree == {frozenset(edge) for edge in nx.maximum_spanning_tree(graph).edges}


@pytest.mark.parametrize("search", ["pc", "ges"])
def test_causal_learn_recovers_a_collider_and_what_follows_from_it(search):
    assert arcs(pgfs.learn_network(ROWS, "y", search)) == arcs(COLLIDER)


def test_pgmpy_finds_the_links_by_name_or_by_an_estimator():
    from pgmpy.causal_discovery import PC

    assert links(pgfs.learn_network(ROWS, "y", "hill-climb")) >= links(COLLIDER)
    search = PC(ci_test="chi_square", n_jobs=1, show_progress=False)
    assert arcs(pgfs.learn_network(ROWS, "y", search)) == arcs(COLLIDER)
    assert not hasattr(search, "causal_graph_")


def test_hill_climbing_breaks_ties_by_position_and_not_by_the_hashes_of_names():
    chain = (np.random.default_rng(0).random((500, 5)) < [0.5, *[0.1] * 4]).cumsum(axis=1) % 2 > 0
    graphs = set()
    for names in ("abcde", "vwxyz", "QRSTU", "kjihg"):
        network = pgfs.learn_network(pd.DataFrame(chain, columns=[*names]), names[0], "hill-climb")
        graphs.add(frozenset((names.index(parent), names.index(child)) for parent, child in arcs(network)))
    assert len(graphs) == 1


@pytest.mark.parametrize(
    "graph",
    [
        COLLIDER,
        COLLIDER.to_networkx(),
        pgfs.CausalDAG(sorted(arcs(COLLIDER))),
        sorted(arcs(COLLIDER)),
        {"Y": ["a", "b"], "c": "y", "d": ["c"]},
    ],
)
def test_a_given_structure_gets_its_tables_though_cells_are_missing(graph):
    gaps = (np.random.default_rng(0).random(ROWS.shape) < 0.2) & (ROWS.columns != "y")
    network = pgfs.learn_network(ROWS.mask(gaps), "y", graph)
    for name in COLLIDER.variables:
        assert network.parents(name) == COLLIDER.parents(name)
        np.testing.assert_allclose(network.table(name), COLLIDER.table(name), atol=0.05)


@pytest.mark.parametrize("structure", ["auto", "naive", "tan", "latent-class", "pc"])
def test_raw_values_go_in_and_the_targets_own_come_out(structure):
    (X, y), (X_test, y_test) = patients(500, 0), patients(200, 1)
    frame = X.assign(ill=y == "ill", empty=np.nan, constant=1, name=[f"case {row}" for row in X.index])
    network = pgfs.learn_network(frame, "ILL", structure)
    cases = X_test.assign(smoker="never seen", empty=1.0, constant=2, name="new")
    batch = pgfs.Acquirer(network, "ill", policy="greedy").acquire_many(cases)
    assert batch.decisions.dtype == bool
    assert (batch.decisions == (y_test == "ill")).mean() > 0.78
    assert not batch.acquired[["empty", "constant", "name"]].any(axis=None)
    assert network == pgfs.learn_network(frame, "ill", structure)


def test_a_class_of_one_row_makes_no_value_look_telling():
    frame = pd.DataFrame({"flag": np.arange(1000) < 10, "y": np.arange(1000) == 999})
    assert pgfs.posterior(pgfs.learn_network(frame, "y", "naive"), "y", {"flag": True})[True] < 0.003


def test_columns_that_are_missing_together_are_not_linked_for_that():
    frame = ROWS.astype(object)
    frame.loc[::2, ["a", "d"]] = None
    assert frozenset("ad") not in links(pgfs.learn_network(frame, "y", "pc"))


@pytest.mark.parametrize("structure", ["naive", "tree-augmented"])
def test_the_graph_among_many_labels_is_learned(structure):
    X, Y = label_chain(2000, 16, 0)
    network = pgfs.learn_network(X.join(Y), list(Y), structure)
    chain = {frozenset([f"y{k}", f"y{k + 1}"]) for k in range(15)}
    among_labels = {link for link in links(network) if link <= set(Y)}
    assert chain <= among_labels
    assert len(among_labels) <= len(chain) + 2
    assert [network.parents(f"x{k}")[0] for k in range(16)] == list(Y)


def test_the_graph_among_labels_can_be_given():
    X, Y = label_chain(300, 3, 0)
    network = pgfs.learn_network(X.join(Y), list(Y), label_graph=[("y2", "y0")])
    assert [network.parents(label) for label in Y] == [("y2",), (), ()]


def test_features_of_any_pairs_of_many_labels_keep_the_cliques_small():
    rng = np.random.default_rng(0)
    Y = rng.integers(0, 2, (1500, 24))
    X = Y[:, rng.integers(0, 24, (150, 2))].sum(axis=2)
    frame = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(Y).add_prefix("y"))
    labels = list(frame.columns[-24:])
    acquirer = pgfs.Acquirer(pgfs.learn_network(frame, labels), labels, policy="greedy")
    assert acquirer.problem.model.level_bytes(()) / 8 < 20_000


def test_latent_classes_serve_several_labels():
    X, Y = label_chain(400, 3, 0)
    network = pgfs.learn_network(X.join(Y), list(Y), "latent-class")
    X, Y = label_chain(200, 3, 1)
    assert pgfs.mean_accuracy(Y, pgfs.Acquirer(network, list(Y), policy="greedy").acquire_many(X)) > 0.88


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "z"}, "'z' is not a column"),
        ({"target": ["y", "y"]}, "different columns"),
        ({"structure": "naiv"}, "Did you mean 'naive'"),
        ({"structure": 3}, "A graph is"),
        ({"structure": [("a", "y"), ("y", "a")]}, "cycle"),
        ({"structure": [("a", "z")]}, "'z' is not a column"),
        ({"structure": ["ay"]}, "An arc is a pair"),
        ({"structure": "pc", "label_graph": []}, "label_graph goes with"),
        ({"target": ["y", "c"], "label_graph": [("a", "y")]}, "'a' is not a target"),
        ({"structure": "latent-class", "smoothing": 1}, "its own smoothing"),
        ({"smoothing": -1}, "smoothing is a count"),
        ({"bins": 1}, "bins must be"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(pgfs.InputError, match=message):
        pgfs.learn_network(ROWS[:50], **{"target": "y"} | settings)


def test_what_is_too_large_is_refused():
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 102)) < 0.5).add_prefix("x")
    with pytest.raises(pgfs.TooLargeError, match="at most 100 columns"):
        pgfs.learn_network(frame, "x0", "pc")
    with pytest.raises(pgfs.TooLargeError, match="'x0'"):
        pgfs.learn_network(frame, "x0", {"x0": list(frame.columns[1:40])})


@pytest.mark.parametrize(("noise", "n_arcs"), [(0.1, 1), (0.5, 0)])
def test_ges_on_two_columns(noise, n_arcs):
    rng = np.random.default_rng(0)
    cause = rng.random(500) < 0.5
    frame = pd.DataFrame({"cause": cause, "effect": cause ^ (rng.random(500) < noise)})
    assert len(pgfs.learn_network(frame, "cause", structure="ges").to_networkx().edges) == n_arcs
