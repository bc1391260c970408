"""Every way of compiling a network gives the joint tables that brute force gives."""

import signal
import threading

import numpy as np
import pytest

import pgfs
from pgfs._compile.linking import USES_INTERNALS
from pgfs.inference import cliques, plan
from tests.oracles import asia, joint, mutual_information, random_network


def check_every_step(network, targets, features, seed, **options):
    acquirer = pgfs.Acquirer(network, targets, dict.fromkeys(features, 1), policy="greedy", **options)
    case = network.sample_codes(1, seed)[0]
    session, evidence = acquirer.start(), {}
    for position, feature in enumerate(features):
        belief = session.belief
        for candidate in features[position:]:
            tables = [
                joint(network, [*group, candidate], evidence) for group in acquirer.problem.target.groups
            ]
            tables = [table.reshape(-1, table.shape[-1]) / table.sum() for table in tables]
            assert belief.joint(candidate) == pytest.approx(np.vstack(tables), abs=1e-9)
            assert belief.information(candidate) == pytest.approx(
                sum(map(mutual_information, tables)), abs=1e-9
            )
            assert belief.posterior == pytest.approx(np.vstack(tables).sum(1), abs=1e-9)
        evidence[feature] = case[network.names.exact[feature]]
        session.observe(feature, network.states(feature)[evidence[feature]])
    return acquirer


@pytest.mark.parametrize("seed", range(50))
@pytest.mark.parametrize(("n_targets", "aim"), [(1, "all"), (2, "all"), (2, "most")])
def test_random_networks(seed, n_targets, aim, monkeypatch):
    monkeypatch.setattr(cliques, "_SMALL_CLIQUE", 8)
    network, rng = random_network(seed, size=9), np.random.default_rng(seed)
    names = rng.permutation(network.variables).tolist()
    check_every_step(network, names[:n_targets], names[n_targets:][: rng.integers(1, 8)], seed, aim=aim)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize(("n_targets", "n_features"), [(1, 8), (7, 2), (8, 4), (6, 6)])
def test_sweeps_from_the_targets_or_the_features(seed, n_targets, n_features, monkeypatch):
    monkeypatch.setattr(plan, "_JOINED_CELLS", 0)
    monkeypatch.setattr(plan, "_SMALL", 0)
    monkeypatch.setattr(plan.Plan, "work", property(lambda self: self.joined))
    network = random_network(seed, size=12, fewest_states=1 + seed % 2)
    names = np.random.default_rng(seed).permutation(network.variables).tolist()
    acquirer = check_every_step(network, names[:n_targets], names[-n_features:], seed, aim="most")
    assert "sweeps" in repr(acquirer)


@pytest.mark.parametrize("targets", [["v0"], ["v1", "v3"]])
@pytest.mark.parametrize("seed", range(3))
def test_large_tables_of_many_states(targets, seed):
    rng, tables = np.random.default_rng(seed), {}
    for name, parents in enumerate([[], [0], [0], [1, 2], [2, 3], [3, 4], [1, 4]]):
        parents, states = [f"v{parent}" for parent in parents], rng.integers(17, 23)
        table = rng.dirichlet(np.full(states, 0.3), [len(tables[parent][0]) for parent in parents])
        tables[f"v{name}"] = (list(map(str, range(states))), parents, table)
    network = pgfs.Network.from_tables(tables)
    session = pgfs.Acquirer(network, targets, {"v5": 1, "v6": 1}, policy="greedy", aim="most").start(
        {"v5": "0"}
    )
    expected = [pgfs.posterior(network, [target, "v6"], {"v5": "0"}).to_numpy() for target in targets]
    assert session.belief.joint("v6").ravel() == pytest.approx(np.concatenate(expected), abs=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_rough_tables_are_close_and_err_low(seed):
    network = random_network(seed, size=9, fewest_states=2)
    targets, features = network.variables[:1], network.variables[1:]
    exact, rough = (
        pgfs.Acquirer(network, targets, aim="most", policy="greedy", negligible=negligible).start().belief
        for negligible in (0, 1e-12)
    )
    assert rough.posterior.tolist() == exact.posterior.tolist()
    for feature in features:
        assert rough.joint(feature) == pytest.approx(exact.joint(feature), abs=2e-6)
        assert rough.joint(feature).sum() < exact.joint(feature).sum()


def test_hidden_variables_are_summed_out_ahead_of_time():
    network = random_network(5, size=60, fewest_states=2, zeros=0)
    features = list(network.variables[-4:])
    acquirer = pgfs.Acquirer(network, "v0", dict.fromkeys(features, 1))
    assert len(acquirer.problem.model.open({}, 1)[0].engine.log_prior) < 500
    evidence = network.sample(1, 0).iloc[0][features]
    expected = pgfs.posterior(network, "v0", evidence)
    assert acquirer.start(evidence).posterior.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-9)


def test_a_d_separated_test_is_worth_nothing():
    ranking = pgfs.Acquirer(asia(), "lung").start({"either": "yes"}).ranking()
    assert ranking.loc["xray", "information"] == pytest.approx(0, abs=1e-12)
    assert ranking.loc["xray", "worth"] == 0
    assert ranking.loc["tub", "information"] > 0.1


@pytest.mark.skipif(not USES_INTERNALS, reason="plain Numba has no interrupts")
def test_ctrl_c_stops_a_long_scoring_pass_and_spoils_nothing():
    rng, roots = np.random.default_rng(0), [f"r{k}" for k in range(4)]
    tables = {name: (list(map(str, range(20))), [], rng.dirichlet(np.ones(20))) for name in roots}
    tables["test"] = (["no", "yes"], roots, rng.dirichlet(np.ones(2), [20] * 4))
    model = pgfs.Acquirer(pgfs.Network.from_tables(tables), roots, aim="most", policy="greedy").model
    belief = model.open({}, 2)[0]
    expected = model.information(belief, 0)
    endless = np.tile(belief.engine.sweeps.steps, 20_000)
    sweeps = belief.engine.sweeps._replace(steps=endless, bounds=np.array([0, len(endless)]))
    belief.joints[:] = np.nan
    threading.Timer(0.02, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.information(belief._replace(engine=belief.engine._replace(sweeps=sweeps)), 0)
    assert np.isnan(belief.joints[1::20, 1]).all()  # these are filled after the sweeps
    assert model.information(belief, 0) == pytest.approx(expected)
