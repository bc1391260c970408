"""Noisy nodes: the two-layer belief against brute force, and their decomposition in any network."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pgfs
from pgfs.inference import models, noisy_or, noisy_or_belief, query
from tests.oracles import joint, mutual_information

YES_NO = ["no", "yes"]


def clinic(seed, diseases=6, findings=7, most_causes=4, awkward=False, commonest=0.1):
    """`awkward` adds certain causes, findings with no leak, ruled-out diseases and states in either order."""
    rng, tables = np.random.default_rng(seed), {}
    for index in range(diseases):
        prior = (
            rng.choice([0, 1, 0.3, 0.6, 0.01], p=[0.1, 0.05, 0.45, 0.2, 0.2])
            if awkward
            else rng.uniform(0.1, 1) * commonest
        )
        order = slice(None, None, rng.choice([1, -1]) if awkward else 1)
        tables[f"d{index}"] = (YES_NO[order], [], [1 - prior, prior][order])
    for index in range(findings):
        causes = [f"d{k}" for k in rng.choice(diseases, rng.integers(1, most_causes + 1), replace=False)]
        strengths = rng.choice([0.03, 0.2, 0.5, 0.8, *([0, 1] if awkward else [])], len(causes))
        noisy = pgfs.NoisyOr(strengths, leak=rng.choice([0, 0.05]) if awkward else 0.01)
        tables[f"f{index}"] = (YES_NO[:: rng.choice([1, -1]) if awkward else 1], causes, noisy)
    return pgfs.Network.from_tables(tables)


def named(network, letter):
    return [name for name in network.variables if name.startswith(letter)]


def by_findings_caused(network, positive):
    """The diseases' posteriors, by inclusion and exclusion over positive findings that are not rare."""
    diseases = named(network, "d")
    priors = np.array([network.table(name)[1] for name in diseases])
    terms, failures = np.ones(1), np.ones((1, len(diseases)))
    for name in positive:
        noisy, own = network.noisy(name), np.ones(len(diseases))
        own[[*map(diseases.index, network.parents(name))]] = [effect[1, 0] for effect in noisy.effects]
        terms, failures = np.append(terms, -terms * noisy.leak[0]), np.vstack([failures, failures * own])
    each = 1 - priors + priors * failures
    terms = terms * each.prod(axis=1)
    return (terms @ (priors * failures / each) / terms.sum()).astype(float)


@pytest.fixture
def never_a_tree(monkeypatch):
    monkeypatch.setattr(models, "_FEW_ROOTS", 0)
    monkeypatch.setattr(models, "TREE_LINKS", 0)
    monkeypatch.setattr(query, "_FEW_VARIABLES", 0)


@pytest.fixture(scope="module")
def large():
    return clinic(0, diseases=60, findings=300, most_causes=20)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize(("n_targets", "aim"), [(6, "most"), (3, "all"), (1, "all")])
def test_every_step_equals_brute_force(seed, n_targets, aim, never_a_tree):
    network, rng = clinic(seed, awkward=True), np.random.default_rng(seed)
    targets, features = (
        named(network, "d")[:n_targets],
        rng.permutation(network.variables[n_targets:]).tolist(),
    )
    acquirer = pgfs.Acquirer(network, targets, dict.fromkeys(features, 1), aim=aim)
    assert "noisy-OR" in repr(acquirer)
    session, axis, whole = acquirer.start(), network.names.exact, joint(network, network.variables)

    def marginal(names):
        return np.einsum(whole, range(whole.ndim), [axis[name] for name in names])

    for position, feature in enumerate(features):
        belief = session.belief
        for candidate in features[position:][:2]:
            tables = [marginal([*group, candidate]) for group in acquirer.problem.target.groups]
            tables = [table.reshape(-1, 2) / table.sum() for table in tables]
            assert belief.posterior == pytest.approx(np.vstack(tables).sum(1), abs=1e-12)
            assert belief.joint(candidate) == pytest.approx(np.vstack(tables), abs=1e-12)
            assert belief.information(candidate) == pytest.approx(
                sum(map(mutual_information, tables)), abs=1e-9
            )
        state = "yes" if rng.random() < 0.7 else "no"
        tried = whole.copy()
        np.moveaxis(tried, axis[feature], 0)[1 - network.states(feature).index(state)] = 0
        if not tried.any():
            with pytest.raises(pgfs.ImpossibleEvidenceError, match=f"^'{feature}={state}'"):
                session.observe(feature, state)
        else:
            session.observe(feature, state)
            whole = tried


@pytest.mark.parametrize("seed", range(40))
def test_single_questions_equal_those_on_plain_tables(seed, never_a_tree):
    network, rng = clinic(seed, awkward=True), np.random.default_rng(seed)
    plain = pgfs.Network.from_tables(
        {v: (network.states(v), network.parents(v), network.table(v)) for v in network.variables}
    )
    case = network.sample(1, seed).iloc[0]
    readings = {name: pgfs.Likelihood(dict(zip(YES_NO, rng.random(2), strict=True))) for name in case.index}
    evidence = {
        name: case[name] if rng.random() < 0.6 else readings[name] for name in rng.choice(case.index, 7)
    }
    for target in [*network.variables, ["f0", "d1", "f2"]]:
        expected = pgfs.posterior(plain, target, evidence)
        pd.testing.assert_series_equal(
            pgfs.posterior(network, target, evidence), expected, rtol=0, atol=1e-12
        )
    ours, expected = (
        pgfs.most_probable_explanation(each, evidence, targets=named(each, "d")) for each in (network, plain)
    )
    assert ours.attrs["probability"] == pytest.approx(expected.attrs["probability"])


@pytest.mark.parametrize(
    ("diseases", "most_causes", "positives"), [(60, 6, 12), (60, 20, 12), (150, 150, 15), (14, 8, 14)]
)
def test_many_positive_findings_are_exact(diseases, most_causes, positives, never_a_tree):
    network = clinic(1, diseases, positives, most_causes, commonest=5 / most_causes)
    result = pgfs.Acquirer(network, named(network, "d"), aim="most").acquire(
        {"f0": "yes"}, dict.fromkeys(named(network, "f"), "yes")
    )
    expected = by_findings_caused(network, named(network, "f"))
    assert result.posterior[:, "yes"].to_numpy() == pytest.approx(expected, abs=1e-6)
    assert not result.note


def test_past_its_reach_the_posterior_is_close_and_says_so(large):
    case = large.do(dict.fromkeys(["d1", "d2", "d3"], "yes")).sample(1, 0).iloc[0][named(large, "f")]
    result = pgfs.Acquirer(large, named(large, "d"), aim="most").start(case).result()
    assert result.note == noisy_or_belief.APPROXIMATE
    assert (result.posterior[["d1", "d2", "d3"]][:, "yes"] > 0.99).all()
    with pytest.warns(pgfs.InputWarning, match="approximate"):
        alone = pgfs.posterior(large, "d4", case)
    assert alone.attrs["note"] == result.note
    assert alone["yes"] == pytest.approx(result.posterior["d4", "yes"], abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_approximation_is_near_the_exact_method(large, seed, monkeypatch):
    case = large.do(dict.fromkeys(["d1", "d2"], "yes")).sample(1, seed).iloc[0]
    positive = [name for name in named(large, "f") if case[name] == "yes" and len(large.parents(name)) > 1]
    acquirer, known = pgfs.Acquirer(large, named(large, "d"), aim="most"), dict.fromkeys(positive[:16], "yes")
    exact = acquirer.start(known).result()
    monkeypatch.setattr(noisy_or, "_MOST_WORK", 0)
    rough = acquirer.start(known).result()
    assert (bool(exact.note), bool(rough.note)) == (False, True)
    assert rough.posterior.to_numpy() == pytest.approx(exact.posterior.to_numpy(), abs=0.05)


def test_hundreds_of_negative_findings_do_not_rule_a_disease_out():
    tables = {f"f{k}": (YES_NO, ["d", "e"], pgfs.NoisyOr([0.99, 0.99])) for k in range(301)}
    network = pgfs.Network.from_tables(
        {"d": (YES_NO, [], [0.9, 0.1]), "e": (YES_NO, [], [0.9, 0.1]), **tables}
    )
    evidence = dict.fromkeys(tables, "no") | {"f300": "yes"}
    assert pgfs.posterior(network, "d", evidence)["yes"] == pytest.approx(0.5)


def test_batches_sessions_and_pickles_agree_within_a_budget(large):
    prices = {name: 1 + index % 3 for index, name in enumerate(named(large, "f"))}
    acquirer = pgfs.Acquirer(large, named(large, "d"), prices, budget=15)
    cases = large.sample(8, 0)
    batch = pickle.loads(pickle.dumps(acquirer)).acquire_many(cases)
    for row, case in cases.iterrows():
        result = acquirer.acquire(case)
        assert 12 < result.cost == batch.costs[row] <= 15
        assert result.decision == batch.decisions.loc[row].to_dict()
        explanation = pgfs.most_probable_explanation(large, case[result.features], targets=named(large, "d"))
        assert result.decision == explanation.to_dict()
    session = acquirer.start({"f0": "yes"})
    session.observe(session.next(), "no")
    assert acquirer.resume(session.to_json()).next() == session.next() == session.ranking().index[0]


def test_dearer_errors_buy_more_and_misjudge_less(large):
    cases, diseases = large.sample(20, 1), named(large, "d")
    cheap, dear = (
        pgfs.Acquirer(large, diseases, error_cost=cost, aim="most").acquire_many(cases) for cost in (20, 200)
    )
    assert 0 < cheap.costs.mean() < dear.costs.mean() < 300
    wrong = [(batch.decisions != cases[diseases].astype(str)).sum().sum() for batch in (cheap, dear)]
    assert wrong[1] < wrong[0]


def test_a_small_network_keeps_its_tree_and_plain_tables_are_recognised():
    small, network = clinic(0), clinic(0, diseases=18, findings=90, most_causes=6)
    assert "cliques" in repr(pgfs.Acquirer(small, named(small, "d")))
    plain = pgfs.Network.from_tables(
        {v: (network.states(v), network.parents(v), network.table(v)) for v in network.variables}
    )
    case = network.sample(1, 3).iloc[0]
    ours, expected = (pgfs.Acquirer(each, named(each, "d"), budget=10) for each in (plain, network))
    assert "noisy-OR" in repr(ours)
    assert ours.acquire(case).posterior.to_numpy() == pytest.approx(
        expected.acquire(case).posterior.to_numpy()
    )


@pytest.mark.parametrize("descending", [False, True])
def test_a_decomposed_noisy_max_equals_its_table(descending):
    rng, tables = np.random.default_rng(0), {"season": (YES_NO, [], [0.5, 0.5])}
    causes = [f"c{k}" for k in range(5)]
    tables |= {name: (list("abc"), ["season"], rng.dirichlet(np.ones(3), 2)) for name in causes}
    for name in ("pain", "rash"):
        noisy = pgfs.NoisyMax(
            rng.dirichlet(np.ones(3), (5, 3)), rng.dirichlet(np.ones(3)), descending=descending
        )
        tables[name] = (list("xyz"), rng.permutation(causes).tolist(), noisy)
    network = pgfs.Network.from_tables(tables)
    acquirer = pgfs.Acquirer(network, "c0", policy="greedy")
    for state in range(3):
        evidence, expected = (
            {"pain": "xyz"[state], "c3": "b"},
            joint(network, ["c0", "rash"], {"pain": state, "c3": 1}),
        )
        expected /= expected.sum()
        assert pgfs.posterior(network, ["c0", "rash"], evidence).to_numpy() == pytest.approx(expected.ravel())
        assert acquirer.start(evidence).belief.joint("rash") == pytest.approx(expected)
        whole = joint(network, ["season", "c0", "c1", "c2", "c4", "rash"], {"pain": state, "c3": 1})
        explanation = pgfs.most_probable_explanation(network, evidence)
        assert explanation.attrs["probability"] == pytest.approx(whole.max() / whole.sum())


def test_a_node_of_eighty_parents_needs_no_large_clique():
    causes = {f"c{k}": (YES_NO, ["season"], [[0.99, 0.01], [0.97, 0.03]]) for k in range(80)}
    alarm = (YES_NO, list(causes), pgfs.NoisyOr([0.5] * 80))
    network = pgfs.Network.from_tables({"season": (YES_NO, [], [0.5, 0.5]), **causes, "alarm": alarm})
    rings = 1 - np.array([0.995, 0.985]) ** 80
    result = pgfs.Acquirer(network, "season", {"alarm": 1}).acquire({"alarm": "yes"})
    for posterior in (result.posterior, pgfs.posterior(network, "season", {"alarm": "yes"})):
        assert posterior.to_numpy() == pytest.approx(rings / rings.sum())
