import itertools
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import xlogy

import pgfs
from pgfs.measures.information import plogp
from tests.oracles import asia, joint, naive_bayes, random_network


def dense_network(size):
    """Every pair of roots shares a child, so the roots end up in one clique."""
    tables = {f"r{k}": (["0", "1"], [], [0.5, 0.5]) for k in range(size)}
    for a, b in itertools.combinations(list(tables), 2):
        tables[f"{a}{b}"] = (["0", "1"], [a, b], [[[0.6, 0.4], [0.4, 0.6]], [[0.4, 0.6], [0.7, 0.3]]])
    return pgfs.Network.from_tables(tables)


@given(st.floats(0, 1e12))
def test_plogp_has_double_precision(p):
    assert plogp(p) == pytest.approx(xlogy(p, p), rel=1e-14, abs=1e-300)


@pytest.mark.parametrize("seed", range(60))
def test_equals_brute_force_or_is_impossible(seed):
    network, rng = random_network(seed, zeros=0.3), np.random.default_rng(seed)
    observed = rng.permutation(network.variables)[: rng.integers(7)].tolist()
    evidence = {name: int(rng.integers(len(network.states(name)))) for name in observed}
    named = {name: network.states(name)[state] for name, state in evidence.items()}
    for target in network.variables:
        expected = joint(network, [target], evidence)
        if expected.sum() == 0:
            with pytest.raises(pgfs.ImpossibleEvidenceError):
                pgfs.posterior(network, target, named)
        else:
            assert pgfs.posterior(network, target, named).to_numpy() == pytest.approx(
                expected / expected.sum(), abs=1e-9
            )


def test_equals_pgmpy_past_the_reach_of_brute_force():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from pgmpy.inference import VariableElimination
    network = random_network(1, size=45, fewest_states=2)
    peer = VariableElimination(network.to_pgmpy())
    evidence = network.sample(1, random_state=0).iloc[0, 25::2].to_dict()
    for target in network.variables[:10]:
        expected = peer.query([target], evidence, show_progress=False).values
        assert pgfs.posterior(network, target, evidence).to_numpy() == pytest.approx(expected, abs=1e-9)


def test_a_contradiction_screened_off_from_the_target_is_named():
    evidence = {"either": "yes", "lung": "no", "tub": "no", "smoke": "yes"}
    with pytest.raises(
        pgfs.ImpossibleEvidenceError, match=r"^'tub=no' is impossible after 'either=yes', 'lung=no'"
    ):
        pgfs.posterior(asia(), "dysp", evidence)


class TestTwoThousandObservations:
    """A thousand for one class, which takes the other below 1e-900, then 1,001 against it."""

    network = naive_bayes(0.5, {f"x{k}": 0.9 for k in range(2001)} | {"sure": 1.0})
    evidence = {f"x{k}": int(k >= 1000) for k in range(2001)}  # noqa: RUF012

    def test_posterior(self):
        assert pgfs.posterior(self.network, "y", self.evidence)["1"] == pytest.approx(0.9, abs=1e-9)

    def test_known(self):
        session = pgfs.Acquirer(self.network, "y").start(self.evidence)
        assert session.posterior["1"] == pytest.approx(0.9, abs=1e-9)

    def test_a_class_that_underflowed_is_not_impossible(self):
        session = pgfs.Acquirer(self.network, "y").start()
        for k in range(1000):
            session.observe(f"x{k}", 0)
        session.observe("sure", 1)
        assert session.posterior["1"] == pytest.approx(1)


def test_booleans_are_names_and_not_positions():
    network = pgfs.Network.from_tables({"x": (["True", "False"], [], [0.5, 0.5])})
    assert pgfs.posterior(network, " X", {"x": True}).to_dict() == {"True": 1, "False": 0}
    with pytest.raises(pgfs.InputError, match="0 is not a state of 'x'"):
        pgfs.posterior(network, "x", {"x": 0})


def test_a_long_chain():
    tables = {"v0": (["0", "1"], [], [0.5, 0.5])}
    tables |= {
        f"v{k}": (["0", "1"], [f"v{k - 1}"], [[0.9999, 0.0001], [0.0001, 0.9999]]) for k in range(1, 3001)
    }
    network, expected = pgfs.Network.from_tables(tables), (1 + 0.9998**3000) / 2
    assert pgfs.posterior(network, "v0", {"v3000": 1})["1"] == pytest.approx(expected)
    assert pgfs.Acquirer(network, "v0", {"v3000": 1}).acquire({"v3000": 1}).posterior["1"] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("size", [32, 70])
def test_a_dense_network_is_refused_with_its_size_and_a_remedy(size):
    network = dense_network(size)
    with pytest.raises(pgfs.TooLargeError, match=r"GB.*memory_limit is 4 GB.*fewer features"):
        pgfs.Acquirer(network, "r0")
    assert pgfs.Acquirer(network, "r0", {"r0r1": 1}).acquire({"r0r1": 0}, known={"r1": 0}).decision == "0"


@pytest.mark.parametrize("seed", range(30))
def test_joints_and_explanations_under_uncertain_readings_equal_brute_force(seed):
    network, rng = random_network(seed), np.random.default_rng(seed)
    names, case = list(network.variables), network.sample_codes(1, seed)[0]
    whole, evidence = joint(network, names), {}
    for axis in rng.permutation(len(names))[:4]:
        states, is_value = network.states(names[axis]), rng.random() < 0.5
        weights = (np.arange(len(states)) == case[axis]) + (not is_value) * rng.choice(
            [0, 0.3, 4], len(states)
        )
        reading = pgfs.Likelihood(
            {state: weight for state, weight in zip(states, weights, strict=True) if weight}
        )
        evidence[names[axis]] = states[case[axis]] if is_value else reading
        whole = np.moveaxis(np.moveaxis(whole, axis, -1) * weights, -1, axis)
    whole, axes = whole / whole.sum(), rng.permutation(len(names))[:3].tolist()
    targets, expected = [names[axis] for axis in axes], np.einsum(whole, range(len(names)), axes)

    posterior = pgfs.posterior(network, targets, evidence)
    assert (posterior.index.names, posterior.to_numpy()) == (
        targets,
        pytest.approx(expected.ravel(), abs=1e-12),
    )
    some = pgfs.most_probable_explanation(network, evidence, targets=targets)
    assert posterior[tuple(some)] == pytest.approx(expected.max()) == some.attrs["probability"]
    everything = pgfs.most_probable_explanation(network, evidence)
    states = tuple(network.states(name).index((evidence | dict(everything))[name]) for name in names)
    assert whole[states] == pytest.approx(whole.max()) == everything.attrs["probability"]
    assert len(everything) == len(names) - sum(isinstance(value, str) for value in evidence.values())


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([0.8, 0.2], "maps states to weights"),
        ({"yes": -1, "no": 1}, "'yes' must be a finite number"),
        ({"yes": float("nan")}, "'yes' must be a finite number"),
        ({"yes": "0.5"}, "'yes' must be a finite number"),
        ({"yes": 0}, "above 0"),
        ({"maybe": 1}, "'maybe' is not a state of 'xray'"),
        ({None: 1}, "None is not a state of 'xray'"),
        ({"yes": 1, "YES": 2}, "'yes' twice"),
    ],
)
def test_a_bad_likelihood_is_explained(weights, message):
    with pytest.raises(pgfs.InputError, match=message):
        pgfs.posterior(asia(), "lung", {"xray": pgfs.Likelihood(weights)})


@pytest.mark.parametrize(
    "ask", [pgfs.most_probable_explanation, lambda net, seen: pgfs.posterior(net, "dysp", seen)]
)
def test_an_impossible_reading_is_named(ask):
    with pytest.raises(pgfs.ImpossibleEvidenceError, match=r"^'either=no' is impossible after 'lung=yes'"):
        ask(asia(), {"lung": "yes", "either": pgfs.Likelihood({"no": 0.4}), "xray": "no"})
