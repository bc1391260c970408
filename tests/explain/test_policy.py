import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

import pgfs
from pgfs.explain.peers import Peers
from pgfs.explain.questions import Question
from pgfs.tables.coders import Bins


@pytest.fixture(scope="module")
def explainer(acquirer, cases):
    return pgfs.Explainer(acquirer, cases, cv=2)


@pytest.fixture(scope="module")
def results(acquirer, cases):
    return [acquirer.acquire(case) for case in cases.to_dict("records")]


@pytest.fixture(scope="module")
def learned(classifier, table):
    return pgfs.Explainer(classifier, *table, cv=2)


def test_sparsity_and_importance_count_what_single_cases_bought(explainer, results, cases):
    sizes = pd.Series([len(result.features) for result in results])
    assert explainer.sparsity().frame["cases"].to_dict() == sizes.value_counts().to_dict()
    for (feature, decision), count in explainer.importance().frame.stack().items():
        assert count == sum(feature in result.features and result.decision == decision for result in results)
    right = np.array([result.decision for result in results]) == cases["illness"]
    assert explainer.summary()["recall_glass lung"] == right[cases["illness"] == "glass lung"].mean()


def test_partial_dependence_reruns_acquisition(explainer, acquirer, cases):
    rerun = [acquirer.acquire(case | {"cough": "ringing"}) for case in cases.to_dict("records")]
    row = explainer.partial_dependence("Cough").frame.loc["ringing"]
    assert row["P(glass lung)"] == pytest.approx(
        np.mean([result.posterior["glass lung"] for result in rerun])
    )
    assert row["mean_cost"] == pytest.approx(np.mean([result.cost for result in rerun]))


def test_partial_dependence_leaves_out_cases_made_impossible():
    network = pgfs.Network.from_tables(
        {
            "y": (["n", "p"], [], [0.5, 0.5]),
            "a": (["0", "1"], ["y"], [[0.7, 0.3], [0.3, 0.7]]),
            "copy": (["0", "1"], ["a"], np.eye(2)),
        }
    )
    cases = pd.DataFrame({"a": ["0", "0", "1"], "copy": ["0", "0", "1"]})
    acquirer = pgfs.Acquirer(network, "y", {"a": 0, "copy": 0})
    frame = pgfs.Explainer(acquirer, cases).partial_dependence("a").frame
    assert frame["cases"].tolist() == [2, 1]
    assert frame["P(p)"].tolist() == pytest.approx([0.3, 0.7])


def test_gini_reduction_equals_a_stumps(explainer, results, cases):
    def stump(name):
        tree = DecisionTreeClassifier(max_depth=1).fit(
            pd.factorize(cases[name])[0][:, None], cases["illness"]
        )
        return tree.tree_.compute_feature_importances(normalize=False)[0]

    reductions = {name: stump(name) for name in cases.columns.drop("illness")}
    expected = [np.mean([reductions[name] for name in result.features]) for result in results]
    assert explainer.gini_reduction().frame["mean_gini_reduction"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("max_boxes", [1, 9, 1000])
def test_following_the_flowchart_retraces_each_case(explainer, results, max_boxes):
    chart = explainer.flowchart(max_boxes).frame
    assert len(chart) <= max_boxes
    assert (chart["kind"] == "cut").any() == (max_boxes < 1000)
    boxes, visits = chart.to_dict("index"), dict.fromkeys(chart.index, 0)
    leads = {
        (box["parent"], value): number
        for number, box in boxes.items()
        for value in box["answer"].split(" or ")
    }
    for result in results:
        number, steps = 1, iter(result.steps)
        while boxes[number]["kind"] == "ask":
            visits[number] += 1
            step = next(steps)
            assert step.feature == boxes[number]["feature"]
            number = leads[number, step.value]
        visits[number] += 1
        if boxes[number]["kind"] == "decide":
            assert (boxes[number]["decision"], next(steps, None)) == (result.decision, None)
    assert chart["share"].tolist() == pytest.approx([count / len(results) for count in visits.values()])


def test_a_flowchart_joins_ranges_of_numbers(learned):
    chart = learned.flowchart().frame
    first = chart[chart["parent"] == 1]
    assert first["kind"].tolist() == ["decide", "ask", "decide"]
    assert first["decision"].iloc[[0, 2]].tolist() == ["0", "1"]
    assert [*map(float, first["answer"].iloc[1].split(" to "))] == pytest.approx([-0.5, 0.5], abs=0.3)


def test_stability_scores_models_that_never_saw_their_fold(table):
    X, noise = table[0], np.random.default_rng(1).integers(2, size=300)
    model = pgfs.AcquisitionClassifier(budget=3, deciders=[], policy="greedy").fit(X, noise)
    explainer = pgfs.Explainer(model, X, noise, cv=2)
    assert explainer.accuracy_stability().frame["accuracy"].mean() == pytest.approx(0.5, abs=0.07)
    assert len({id(fold.model) for fold in explainer._folds} - {id(model)}) == 2
    assert sorted(np.concatenate([fold.held_out for fold in explainer._folds])) == [*range(300)]


def test_the_frontier_spans_the_spend_beside_its_peers(explainer):
    frame = explainer.frontier().frame
    assert {"decision tree", "L1 logistic regression", "boosting"} < set(frame.index.unique("method"))
    assert frame.loc["this model", "mean_cost"].item() == pytest.approx(explainer.summary()["mean_cost"])
    curve = frame.loc["pgfs"]
    assert curve["mean_cost"].iloc[0] == 0
    assert curve["accuracy"].iloc[-1] > 0.95
    assert frame.loc["boosting", "mean_cost"].max() == 215


def test_a_tree_pays_for_each_cases_own_path():
    frame = pd.DataFrame({"cheap": [0.0, 0, 1, 1] * 20, "dear": [0.0, 1, 0, 1] * 20})
    truths, rows = np.array(["a", "a", "b", "c"] * 20, object), np.arange(80)
    scores = Peers(frame, truths, pgfs.Costs({"cheap": 1, "dear": 10}), rows[:40], rows[40:], 0).results()
    tree = pd.DataFrame(scores).set_index(["method", "setting"]).loc["decision tree", "depth 2"]
    assert tree.to_dict() == {"mean_features": 1.5, "mean_cost": 6, "accuracy": 1}


def test_who_decided_counts_a_person(table):
    X, y = table
    noisy = y.where(X["noise"] < 0.5, np.random.default_rng(2).integers(2, size=300))
    model = pgfs.AcquisitionClassifier(error_cost=50, classifiers={"clerk": pgfs.Person(8)}, deciders=[])
    explainer = pgfs.Explainer(model.fit(X, noisy), X, noisy)
    assert 0 < explainer.deciders().frame.loc["clerk", "share"] == model.acquire_many(X).deferred.mean()
    assert "defer to clerk" in explainer.importance().frame


VIEWS = [
    "flowchart",
    "sparsity",
    "importance",
    "deciders",
    "gini_reduction",
    "sparsity_stability",
    "accuracy_stability",
    "frontier",
    "network",
]


@pytest.mark.parametrize(
    "view", [*VIEWS, "partial_dependence", "path", "factors", "passed_over", "counterfactuals"]
)
def test_every_view_of_a_classifier_draws_in_given_axes(learned, table, view):
    arguments = [] if view in VIEWS else ["$level^$" if view == "partial_dependence" else table[0].iloc[0]]
    analysis, ax = getattr(learned, view)(*arguments), Figure((8, 4)).subplots()
    assert analysis.plot(ax) is ax
    ax.figure.draw_without_rendering()  # a name taken for a formula would fail here
    assert ax.has_data() or ax.texts
    assert ax.figure.get_size_inches().tolist() == [8, 4]
    assert len(analysis.frame)
    assert repr(analysis).startswith(analysis.title)


def test_a_policy_that_buys_nothing_still_has_a_report():
    miser = pgfs.Acquirer(pgfs.example_network(), "illness", pgfs.example_costs(), budget=0)
    assert "A case buys 0.00 of the 7 features" in pgfs.report(miser, cv=None).to_html()


def test_bad_input(acquirer, classifier, cases):
    unlabelled = cases.drop(columns="illness")
    for attempt, message in [
        (lambda: pgfs.Explainer(pgfs.AcquisitionClassifier()), "fitted"),
        (lambda: pgfs.Explainer(acquirer, cases[:0]), "no rows"),
        (lambda: pgfs.Explainer(acquirer, unlabelled).gini_reduction(), "true labels"),
        (lambda: pgfs.Explainer(acquirer, unlabelled, ["chill"]).summary(), "each of the 400 cases"),
        (lambda: pgfs.Explainer(acquirer, cases, cv=1).frontier(), "cv must be"),
        (lambda: pgfs.Explainer(classifier).accuracy_stability(), "real rows"),
        (lambda: pgfs.Explainer(classifier).path(acquirer.acquire(cases.iloc[0])), "from this model"),
    ]:
        with pytest.raises(pgfs.InputError, match=message):
            attempt()


def test_a_published_methods_frontier_varies_the_error_cost(table):
    model = pgfs.AcquisitionClassifier(policy="etana", mean_budget=1.5).fit(*table)
    curve = pgfs.Explainer(model, *table, cv=2).frontier().frame.loc["pgfs"]
    assert curve.index.str.startswith("error cost").all()
    assert curve["mean_cost"].iloc[0] == 0
    assert curve["mean_cost"].iloc[-1] > 1
    assert curve["accuracy"].iloc[-1] > 0.85


def test_a_network_draws_itself(acquirer):
    assert {text.get_text().replace("\n", " ") for text in acquirer.network.plot().texts} >= {
        "illness",
        "fever",
    }
    assert "A network of 8 variables" in acquirer.network._repr_html_()


def test_cv_may_be_a_splitter(acquirer, cases):
    accuracy = pgfs.Explainer(acquirer, cases, cv=KFold(2)).accuracy_stability().frame["accuracy"]
    right = acquirer.acquire_many(cases).decisions == cases["illness"]
    assert accuracy.tolist() == [right[:200].mean(), right[200:].mean()]


def test_an_analysis_that_is_only_printed_loads_no_matplotlib():
    script = """
import sys, pgfs
print(pgfs.Explainer(pgfs.Acquirer(pgfs.example_network(), "illness")).flowchart())
assert "matplotlib" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_the_fixed_set_is_the_cheapest_that_does_as_well():
    """A sign says which of two dear tests tells the answer. A fixed set needs both, but not the sign."""
    told = np.eye(3)[[[0, 2], [1, 2]]]
    network = pgfs.Network.from_tables(
        {
            "y": (["n", "p"], [], [0.5, 0.5]),
            "sign": (["left", "right"], [], [0.5, 0.5]),
            "left": (["n", "p", "blank"], ["y", "sign"], told),
            "right": (["n", "p", "blank"], ["y", "sign"], told[:, ::-1]),
            "idle": (["a", "b"], [], [0.5, 0.5]),
        }
    )
    acquirer = pgfs.Acquirer(network, "y", {"sign": 1, "left": 10, "right": 10, "idle": 7}, error_cost=500)
    cases = network.sample(200, 0).astype(object)
    cases.loc[::2, "idle"] = None
    lines = [line.split() for line in pgfs.report(acquirer, cases, cv=None).to_text().splitlines()]
    assert ["this", "policy", "11.00", "100.0%"] in lines
    assert ["best", "fixed", "set", "20.00", "100.0%", "9.00", "(45%)"] in lines
    assert ["buying", "everything", "24.50", "100.0%", "13.50", "(55%)"] in lines


def test_the_report_leads_with_held_out_figures(learned, classifier, table):
    batches = [model.acquire_many(table[0].iloc[rows]) for model, _, rows in learned._folds]
    bills, decisions = (pd.concat(getattr(one, part) for one in batches) for part in ("costs", "decisions"))
    text = pgfs.report(classifier, *table, cv=2).to_text()
    assert (
        f"bill per case: {bills.mean():.2f}\n- accuracy: {(decisions.sort_index() == table[1]).mean():.1%}"
        in text
    )


@pytest.mark.parametrize(
    ("cuts", "usual", "labels"),
    [
        ([44.5, 45.5, 54], (29, 77), ["44 or less", "45", "46 to 53", "54 or more"]),
        ([0.5, 1.5], (0.2, 6.2), ["under 0.5", "0.5 to 1.5", "1.5 or more"]),
    ],
)
def test_ranges_of_whole_numbers_read_as_such(cuts, usual, labels):
    question = Question("x", Bins("x", cuts), "x", usual=usual, is_learned=True)
    assert question.labels == labels
    assert [*map(question.coder.code, question.typical_values())] == [*range(len(labels))]


def test_the_fixed_set_is_held_to_a_wanted_recall():
    random = np.random.default_rng(0)
    y = pd.Series(np.where(random.random(1000) < 0.15, "ill", "well"))
    X = pd.DataFrame({"sign": random.normal(y == "ill")})
    model = pgfs.AcquisitionClassifier(min_recall={"ill": 0.9}, deciders=[]).fit(X, y)
    recalls = pgfs.report(model, X, y, cv=None).sections["Who is recognised"][1].frame
    assert recalls.loc["ill"].iloc[1:].min() > 0.85
