"""Large networks: agreement with pgmpy, a step beside pyAgrum's best strategy, and many targets.

python tests/benchmarks/large_networks.py SHARED_FOLDER [agreement | steps | targets]
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import multiprocessing
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import pgfs

TARGETS = {
    "asia": "lung",
    "sachs": "PKA",
    "child": "Disease",
    "insurance": "Accident",
    "alarm": "HYPOVOLEMIA",
    "hepar2": "PBC",
    "win95pts": "NetOK",
    "pathfinder": "Fault",
    "andes": "SNode_74",
    "munin": "DIFFN_TYPE",
}
STRATEGIES = [kind + engine for kind in ("clamp", "bank", "family", "joint") for engine in ("-ss", "")]


def agreement(shared):
    warnings.simplefilter("ignore")
    from pgmpy.inference import VariableElimination

    pgfs.Acquirer(pgfs.example_network(), "illness").start().next()
    print("| Network | Plan | Compiling | A step | Largest difference from pgmpy |\n" + "|---" * 5 + "|")
    for name, target in TARGETS.items():
        network = load(shared, name)
        leaves = [other for other in network.variables if other != target and not network.children(other)]
        cases = network.sample(10, random_state=0).to_dict("records")
        start = time.process_time()
        acquirer = pgfs.Acquirer(network, target, dict.fromkeys(leaves, 1), budget=6, policy="greedy")
        compiled = time.process_time()
        acquirer.acquire(cases[0])  # which loads the kernels that this network needs
        warm = time.process_time()
        results = [acquirer.acquire(case) for case in cases]
        step = (time.process_time() - warm) / sum(len(result.features) for result in results)
        peer, difference = VariableElimination(network.to_pgmpy()), 0.0
        for case, result in zip(cases, results, strict=True):
            evidence = {feature: case[feature] for feature in result.features}
            expected = peer.query([target], evidence, show_progress=False).values
            for ours in (result.posterior, pgfs.posterior(network, target, evidence)):
                difference = max(difference, np.abs(ours - expected).max())
        summary = acquirer.problem.model.summary
        print(
            f"| {name} | {summary} | {compiled - start:.3f} s | {1e3 * step:.3g} ms | {difference:.0e} |",
            flush=True,
        )


def load(shared, name):
    return pgfs.load_network(shared / "data" / "networks" / f"{name}.bif.gz")


def many_states(seed):
    """Thirty variables of 10 to 70 states, each with one or two of the four before it as parents."""
    rng, tables = np.random.default_rng(seed), {}
    for index in range(30):
        parents, states = (
            rng.permutation(list(tables)[-4:])[: rng.integers(1, 3)].tolist(),
            rng.integers(10, 71),
        )
        table = rng.dirichlet(np.full(states, 0.3), [len(tables[parent][0]) for parent in parents])
        tables[f"v{index}"] = ([f"s{k}" for k in range(states)], parents, table)
    return pgfs.Network.from_tables(tables)


def peer_steps(scorer, left, case, bought, seconds):
    sys.stderr = None  # pyAgrum fails on some joint targets, and then that strategy is out
    scorer = scorer()
    scorer.reset()
    start = time.process_time()
    for feature in bought:
        scorer.scores(left, scorer.posterior())
        scorer.observe(feature, case[feature])
        left.remove(feature)
    seconds.value = (time.process_time() - start) / len(bought)


def steps(shared):
    """The peer scores the first steps of a case. A strategy is stopped once it is clearly not the best."""
    sys.path.insert(0, str(shared / "yardsticks"))
    import next_test

    forking = multiprocessing.get_context("fork")
    problems = [
        ("andes", load(shared, "andes"), TARGETS["andes"], 10),
        ("munin", load(shared, "munin"), TARGETS["munin"], 1),
    ]
    problems += [(f"many states, seed {seed}", many_states(seed), "v0", 1) for seed in (1, 2)]
    print("| Network | pyAgrum, a step | `acquire`, a step | Times faster |\n" + "|---" * 4 + "|")
    for name, network, target, count in problems:
        net = {
            v: (list(network.states(v)), list(network.parents(v)), network.table(v))
            for v in network.variables
        }
        costs, model = next_test.leaf_costs(net, target), next_test.to_agrum(net)
        acquirer = pgfs.Acquirer(network, target, costs, confidence=0.99, policy="greedy")
        first, *cases = network.sample(1 + count, random_state=0).to_dict("records")
        bought, start = acquirer.acquire(first).features[:count], time.process_time()
        taken = sum(len(acquirer.acquire(case).features) for case in cases)
        own, peer, patience = (time.process_time() - start) / taken, {}, None
        codes = {v: network.states(v).index(state) for v, state in first.items()}
        for strategy in STRATEGIES:
            scorer, seconds = partial(next_test.Scorer, model, target, strategy), forking.Value("d", np.inf)
            trial = forking.Process(target=peer_steps, args=(scorer, list(costs), codes, bought, seconds))
            start = time.monotonic()
            trial.start()
            trial.join(patience)
            trial.kill()
            if seconds.value == np.inf:
                continue
            peer[strategy], patience = (
                seconds.value,
                min(patience or np.inf, 1.3 * (time.monotonic() - start)),
            )
        best = min(peer, key=peer.get)
        print(
            f"| {name} | {1e3 * peer[best]:,.0f} ms ({best}) | {1e3 * own:.3g} ms | {peer[best] / own:.0f} |",
            flush=True,
        )


def targets(shared):
    sys.path.insert(0, str(shared / "yardsticks"))
    from noisy_or import Clinic
    from noisy_or_diagnosis import as_network

    noisy = as_network(Clinic.generate(20, 100))
    tables = {v: (noisy.states(v), noisy.parents(v), noisy.table(v)) for v in noisy.variables}
    problems = [("andes", load(shared, "andes"), 86), ("munin", load(shared, "munin"), 9)]
    problems.append(("20 diseases by 100 findings, as plain tables", pgfs.Network.from_tables(tables), 20))
    print("| Network | Targets | Building | A case of 20 tests |\n" + "|---" * 4 + "|")
    for name, network, count in problems:
        roots = [v for v in network.variables if not network.parents(v) and network.children(v)][:count]
        leaves = dict.fromkeys((v for v in network.variables if not network.children(v)), 1)
        first, *cases = network.sample(3, random_state=0).to_dict("records")
        start = time.process_time()
        acquirer = pgfs.Acquirer(network, roots, leaves, budget=20)
        built = time.process_time() - start
        acquirer.with_budget(budget=1).acquire(first)
        start = time.process_time()
        for case in cases:
            acquirer.acquire(case)
        print(
            f"| {name} | {len(roots)} | {built:.2f} s | {(time.process_time() - start) / len(cases):.3f} s |",
            flush=True,
        )


if __name__ == "__main__":
    {"agreement": agreement, "steps": steps, "targets": targets}[(*sys.argv[2:], "agreement")[0]](
        Path(sys.argv[1])
    )
