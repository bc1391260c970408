import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import MultiTaskLasso
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale

import pgfs
from pgfs import FilterSelector, HierarchicalClassifier, HierarchicalSelector, Hierarchy
from pgfs.selection.recursive import NodeModel, Penalties
from tests.selection import references

PARENTS = {"animal": "life", "plant": "life", "pet": "animal", "bird": "animal", "cat": "pet", "dog": "pet"}
PARENTS |= {"owl": "bird", "hen": "bird", "oak": "plant", "elm": "plant", "ivy": "plant"}
TREE = Hierarchy.from_parents(PARENTS)
SIGNS = ["animal", "pet", "cat", "owl", "oak", "elm"]
RELATIONS = {None: (0, 0), "parent": (3, 0), "sibling": (0, 20), "family": (3, 20)}


def rows(n=350, labels=TREE.leaves):
    """Column j is raised in the rows under SIGNS[j]."""
    y = np.resize(labels, n)
    X = np.random.default_rng(0).normal(0, 0.25, (n, 12))
    X[:, :6] += [[sign in TREE.path(label) for sign in SIGNS] for label in y]
    return X, y


def test_every_constructor_gives_the_same_tree():
    assert Hierarchy.from_networkx(nx.DiGraph((parent, child) for child, parent in PARENTS.items())) == TREE
    assert Hierarchy.from_networkx(TREE.to_networkx()) == TREE
    assert Hierarchy.from_parents(pd.DataFrame({"parent": PARENTS.values(), "child": PARENTS.keys()})) == TREE
    assert Hierarchy.from_levels(pd.DataFrame([(*TREE.path(leaf), None)[:4] for leaf in TREE.leaves])) == TREE
    by_paths = Hierarchy.from_paths("/".join(TREE.path(leaf)) for leaf in TREE.leaves)
    assert by_paths.path("owl") == ("life", "life/animal", "life/animal/bird", "life/animal/bird/owl")
    assert Hierarchy.from_parents({10: 0, 9: 0, 0: None}).children("0") == (9, 10)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Hierarchy.from_parents({"a": "b", "b": "c", "c": "a", "d": "e"}), "cycle"),
        (lambda: Hierarchy.from_parents({"a": "a"}), "cycle"),
        (lambda: Hierarchy.from_networkx(nx.DiGraph([("a", "c"), ("b", "c")])), "'c' has two parents"),
        (lambda: Hierarchy.from_levels([["a", "other"], ["b", "other"]]), "'other' has two parents"),
        (lambda: Hierarchy.from_parents({"a": ["b", "c"]}), "one parent"),
        (lambda: Hierarchy.from_parents({}), "at least one"),
        (lambda: Hierarchy.from_paths(["a//b"]), "not a path"),
        (lambda: Hierarchy.from_paths(["a/other", "b/other"]).node("other"), "could mean"),
        (lambda: HierarchicalSelector(TREE).fit([[1], [2]], ["cat", "cow"]), "'cow' is not a class"),
    ],
)
def test_bad_trees_and_labels(build, message):
    with pytest.raises(pgfs.InputError, match=message):
        build()


@pytest.mark.parametrize("relation", RELATIONS)
def test_the_published_objective_never_rises_and_reaches_the_published_iterations(relation):
    X, y = rows()
    selector = HierarchicalSelector(TREE, relation=relation, scale=False, alpha=3, beta=20, tol=1e-12).fit(
        X, y
    )
    tables, terms = references.node_tables(TREE, X, y), (10, *RELATIONS[relation])
    weights = {node: np.pad(w, [(0, 0), (0, 3 - w.shape[1])]) for node, w in selector.weights_.items()}
    assert (np.diff(selector.objective_) < 1e-9).all()
    assert selector.objective_[-1] == pytest.approx(references.tree_objective(TREE, tables, weights, *terms))
    slow = references.by_explicit_inverse(TREE, tables, *terms, sweeps=60)
    assert selector.objective_[-1] <= references.tree_objective(TREE, tables, slow, *terms) + 1e-7


def test_the_gradient_matches_finite_differences():
    tables, random = references.node_tables(TREE, *rows()), np.random.default_rng(0)
    models = {node: NodeModel(X, Y, centre=False) for node, (X, Y) in tables.items()}
    for node, model in models.items():
        model.grow_active_set(Penalties(0, 0, 0))
        model.weights = random.normal(size=model.weights.shape)
        model.parent = models.get(TREE.parent(node))
        model.children = [models[child] for child in TREE.children(node) if child in models]
    weights = {node: model.weights for node, model in models.items()}
    for node, model in models.items():
        step = random.normal(size=model.weights.shape) * 1e-6
        up, down = (
            references.tree_objective(TREE, tables, weights | {node: weights[node] + s}, 0, 3, 2)
            for s in (step, -step)
        )
        assert (up - down) / 2 == pytest.approx(
            -2 * np.vdot(model.neg_grads(Penalties(0, 3, 2)), step), rel=1e-5
        )


@pytest.mark.parametrize(
    "options",
    [{}, {"relation": "family"}, {"criterion": "cmim"}, {"criterion": FilterSelector("fisher_score", 2)}],
)
def test_each_node_gets_its_own_features_whatever_the_units(options):
    X, y = rows()
    selected = HierarchicalSelector(TREE, k=2, **options).fit(X, y).selected_
    assert [selected[node][0] for node in ("life", "animal", "pet", "bird")] == ["x0", "x1", "x2", "x3"]
    assert set(selected["plant"]) == {"x4", "x5"}
    for other in X * np.geomspace(1e-6, 1e6, 12) + 32, sparse.csr_array(X):
        assert HierarchicalSelector(TREE, k=2, **options).fit(other, y).selected_ == selected


def test_features_without_weight_are_ordered_by_their_pull():
    X, y = rows()
    selector = HierarchicalSelector(TREE, k=12, strength=1e9).fit(X[:, ::-1], y)
    assert not selector.weights_["life"].any()
    assert selector.selected_["life"][0] == "x11"


def test_one_inner_node_is_flat_selection():
    X, y = rows()
    flat = Hierarchy.from_parents(dict.fromkeys(TREE.leaves, "all"))
    assert HierarchicalSelector(flat, 5, criterion="mrmr").fit(X, y).selected_ == {
        "all": FilterSelector("mrmr", 5).fit(X, y).selected_
    }
    lasso = MultiTaskLasso(10 / 2 / len(y), tol=1e-10).fit(scale(X), pd.get_dummies(y))
    np.testing.assert_allclose(
        HierarchicalSelector(flat, tol=1e-12).fit(X, y).weights_["all"], lasso.coef_.T, atol=1e-5
    )


def test_a_forest_with_one_child_nodes_empty_classes_and_inner_labels():
    forest = Hierarchy.from_parents(
        {child: parent for child, parent in PARENTS.items() if parent != "life"} | {"ruby": "gem"}
    )
    X, y = rows(labels=["cat", "pet", "owl", "oak", "elm"])
    model = HierarchicalClassifier(HierarchicalSelector(forest, k=2, relation="family")).fit(X, y)
    assert set(model.selector_.selected_) == {"(root)", "animal", "pet", "plant"}
    assert model.score(X, y) > 0.93
    assert (model.classes_[model.predict_proba(X).argmax(1)] == y).mean() > 0.93
    np.testing.assert_allclose(model.predict_proba(X).sum(1), 1)


def test_a_row_needs_only_the_features_on_its_way_down():
    X, y = rows()
    model = HierarchicalClassifier(HierarchicalSelector(TREE, k=1), GaussianNB()).fit(X, y)
    used, predicted = model.features_used(X), model.predict(X)
    assert used[predicted == "owl"].mean().loc[lambda share: share > 0].to_dict() == {
        "x0": 1,
        "x1": 1,
        "x3": 1,
    }
    assert (model.predict(np.where(used, X, 99)) == predicted).all()


def test_text_and_missing_cells():
    X, y = references.messy()
    model = HierarchicalClassifier(HierarchicalSelector(k=2), GaussianNB()).fit(X, y)
    assert set(model.selector_.selected_["(root)"]) == {"colour", "dose"}
    assert model.score(*references.messy(seed=1)) > 0.75


def test_metrics():
    truth, guess = ["cat", "cat", "cat", "oak"], ["cat", "dog", "oak", "plant"]
    assert pgfs.hierarchical_f1(truth, guess, TREE) == pytest.approx((1 + 6 / 8 + 2 / 7 + 4 / 5) / 4)
    assert pgfs.tree_induced_error(truth, guess, TREE) == (0 + 2 + 5 + 1) / 4
    assert pgfs.lca_f1(truth, guess, TREE) == pytest.approx((1 + 2 / 4 + 2 / 7 + 2 / 3) / 4)


@pytest.mark.parametrize("criterion", [None, "mrmr", pgfs.FilterSelector("fisher_score")])
def test_each_node_finds_its_own_size(criterion):
    random, tree = np.random.default_rng(0), pgfs.Hierarchy.from_paths(["a/1", "a/2", "b"])
    X = random.normal(size=(900, 20))
    y = np.where(X[:, 0] > 0.5, "b", np.where(X[:, 1:5].sum(1) > 0, "1", "2"))
    selector = pgfs.HierarchicalSelector(tree, "auto", criterion=criterion)
    assert selector.fit(X, y).k_ == {"(root)": 1, "a": 4}
    assert sorted(selector.indices_["a"]) == [1, 2, 3, 4]


def test_a_tree_is_assessed_from_the_root_down():
    tree = pgfs.Hierarchy.from_paths(["a/1", "a/2", "b"])
    X = np.random.default_rng(0).normal(size=(300, 6))
    y = np.where(X[:, 0] > 0, "b", np.where(X[:, 1] > 0, "1", "2"))
    model = pgfs.HierarchicalClassifier(pgfs.HierarchicalSelector(tree, 1))
    found = pgfs.assess_selection({"tree": model, "flat": pgfs.FilterSelector(k=1)}, X, y, cv=3).summary
    assert found["features_a_row"].tolist() == pytest.approx([1 + (y != "b").mean(), 1], abs=0.03)
    assert found["score"]["tree"] > 0.95 > 0.8 > found["score"]["flat"]
