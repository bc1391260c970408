"""Influence diagrams: the optimal policy beside brute force and pyAgrum; and stakes that differ by case.

python tests/benchmarks/decisions.py SHARED_FOLDER
"""

import itertools
import sys
import time
from pathlib import Path

import numpy as np
import pyagrum
from printing import heading, row

import pgfs

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.oracles import best_utility, every_case, random_diagram

DIAGRAMS, CASES = 100, 100_000


def expected_utility(network, costs=None):
    acquirer = pgfs.Acquirer(network, costs=costs, policy="optimal")
    frame, masses = every_case(network, list(acquirer.features), [])
    batch = acquirer.acquire_many(frame)
    return masses[:, 0] @ (batch.utilities.max(axis=1) - batch.costs)


def by_pyagrum(network):
    """The greatest expected utility when only the decision's parents are seen."""
    diagram, decision = pyagrum.InfluenceDiagram(), network.decision
    for name in network.variables:
        add = diagram.addDecisionNode if name == decision else diagram.addChanceNode
        add(pyagrum.LabelizedVariable(name, name, len(network.states(name))))
    tables = {name: (network.parents(name), network.table(name)) for name in network.variables}
    for name in network.utilities:
        diagram.addUtilityNode(pyagrum.LabelizedVariable(name, name, 1))
    tables |= {name: (parents, table[..., None]) for name, (parents, table) in network.utilities.items()}
    for name, (parents, table) in tables.items():
        for parent in network.known_at_decision if name == decision else parents:
            diagram.addArc(parent, name)
        if name != decision:
            own = diagram.utility(name) if name in network.utilities else diagram.cpt(name)
            for states in itertools.product(*map(range, table.shape)):
                own[dict(zip([*parents, name], states, strict=True))] = table[states]
    engine = pyagrum.ShaferShenoyLIMIDInference(diagram)
    engine.makeInference()
    return engine.MEU()["mean"]


def diagrams(shared):
    heading("Diagrams", "Checked against", "Greatest difference in expected utility")
    networks = [random_diagram(seed) for seed in range(DIAGRAMS)]
    gap = max(abs(expected_utility(network) - best_utility(network)) for network in networks)
    row(f"{DIAGRAMS} random, with three tests for sale", "brute force", f"{gap:.0e}")
    gap = max(abs(expected_utility(network, {}) - by_pyagrum(network)) for network in networks)
    row("The same, with none for sale", "pyAgrum", f"{gap:.0e}")
    holmes = pgfs.load_network(shared / "data/decisions/Holmes.xdsl")
    value = pgfs.Acquirer(holmes).start().result().utilities.max()
    value = expected_utility(holmes) if holmes.known_at_decision else value
    row("Holmes.xdsl", "pyAgrum", f"{abs(value - by_pyagrum(holmes)):.0e}")


def stakes(shared):
    network = pgfs.load_network(shared / "data/networks/child.bif.gz")
    leaves = [name for name in network.variables if not network.children(name)]
    costs, cases = {name: 1 + k % 5 for k, name in enumerate(leaves)}, network.sample(CASES, random_state=0)
    own = 10 ** np.random.default_rng(0).uniform(-1, 1, CASES)
    pgfs.Acquirer(network, "Disease", costs).acquire_many(cases[:10])  # loads the compiled code
    heading("Policy", "One stake for all: total cost", "Time", "A stake a case: total cost", "Time")
    for policy in ("greedy", "auto"):
        cells = []
        for stake in (own.mean(), own):
            acquirer, start = (
                pgfs.Acquirer(network, "Disease", costs, error_cost=50, policy=policy),
                time.process_time(),
            )
            batch = acquirer.acquire_many(cases, stake=stake)
            seconds, wrong = time.process_time() - start, batch.decisions != cases["Disease"].astype(str)
            cells += [f"{(batch.costs + 50 * own * wrong).mean():.2f}", f"{seconds:.2f} s"]
        row(acquirer.policy, *cells)


if __name__ == "__main__":
    diagrams(Path(sys.argv[1]))
    print()
    stakes(Path(sys.argv[1]))
