import numpy as np
import pytest

import pgfs

MARSH = {"fever": "yes", "marsh visit": "yes", "rash": "no", "antigen test": "positive"}


@pytest.fixture(scope="module")
def explainer(acquirer, cases):
    return pgfs.Explainer(acquirer, cases)


def test_weights_of_evidence_are_log_likelihood_ratios(explainer, acquirer):
    frame, network = explainer.path(MARSH).frame, acquirer.network
    prior = pgfs.posterior(network, "illness", {}).to_numpy()
    fever = network.table("fever")[:, 1]
    otherwise = np.average(fever[[0, 2]], weights=prior[[0, 2]])
    assert frame["feature"].tolist() == ["(start)", *MARSH]
    assert frame["weight_of_evidence"][1] == pytest.approx(np.log(fever[1] / otherwise))
    assert frame["weight_of_evidence"][3] < 0
    assert frame["then"].iloc[-1] == "stop: no further test is worth its price"


def test_the_factors_multiply_to_the_posterior(explainer, acquirer):
    result = acquirer.acquire(MARSH)
    factors = explainer.factors(result).frame
    assert factors.loc["rash: no"].tolist() == pytest.approx(acquirer.network.table("rash")[:, 0])
    product = result.prior * factors.prod()
    assert (product / product.sum()).tolist() == pytest.approx(result.posterior.tolist())


def test_counterfactuals_match_exact_inference(explainer, acquirer):
    frame = explainer.counterfactuals(MARSH).frame
    assert (len(frame), frame["changes"].sum()) == (4, 1)
    for row in frame.itertuples():
        posterior = pgfs.posterior(acquirer.network, "illness", MARSH | {row.feature: row.instead})
        assert (row.decision, row.belief) == (posterior.idxmax(), pytest.approx(posterior["marsh fever"]))


def test_explaining_reads_only_what_was_bought(explainer):
    read = []
    explainer.counterfactuals(lambda name: read.append(name) or MARSH[name])
    assert read == list(MARSH)


def test_each_reason_for_passing_over(explainer, acquirer):
    why = explainer.passed_over({"fever": "no", "cough": "plain", "marsh visit": "no"}).frame["why"]
    assert (why["chest scan"], why["rash"]) == (
        "saves less than it costs",
        "could not change the decision alone",
    )
    costs = pgfs.Costs({"fever": 1, "cough": 1, "rash": 1, "chest scan": 120}, requires={"rash": ["cough"]})
    capped = pgfs.Explainer(pgfs.Acquirer(acquirer.network, "illness", costs, budget=10))
    assert capped.passed_over({"fever": "yes"}).frame["why"].to_dict() == {
        "cough": "unavailable",
        "rash": "a prerequisite was unavailable",
        "chest scan": "over the budget",
    }


def test_certain_evidence_has_infinite_weight_and_still_draws():
    network = pgfs.Network.from_tables(
        {"y": (["n", "p"], [], [0.5, 0.5]), "x": (["a", "b"], ["y"], np.eye(2))}
    )
    analysis = pgfs.Explainer(pgfs.Acquirer(network, "y")).path({"x": "b"})
    assert analysis.frame["weight_of_evidence"][1] == np.inf
    assert np.isfinite(analysis.plot().get_xlim()).all()


def test_known_values_and_several_targets(acquirer):
    both = pgfs.Explainer(pgfs.Acquirer(acquirer.network, ["illness", "marsh visit"]))
    case, known = {"cough": "plain", "rash": "yes"}, {"fever": "yes"}
    assert both.path(case, known).frame["value"][0] == "fever=yes"
    assert "fever" not in both.passed_over(case, known).frame.index
    assert both.factors(case, known).frame.columns[-1] == "marsh visit=yes"
    assert both.counterfactuals(case, known).frame["decision"].str.startswith("illness=").all()
