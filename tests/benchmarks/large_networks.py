"""Agreement with pgmpy on real networks, and the cost of the largest ones.

python tests/benchmarks/large_networks.py SHARED_FOLDER
"""

import sys
import time
import warnings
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


def main(shared):
    warnings.simplefilter("ignore")
    from pgmpy.inference import VariableElimination

    pgfs.Acquirer(pgfs.example_network(), "illness").start().next()
    print("| Network | Plan | Compiling | A step | Largest difference from pgmpy |\n" + "|---" * 5 + "|")
    for name, target in TARGETS.items():
        network = pgfs.load_network(shared / "data" / "networks" / f"{name}.bif.gz")
        leaves = [other for other in network.variables if other != target and not network.children(other)]
        cases = network.sample(10, random_state=0).to_dict("records")
        start = time.process_time()
        acquirer = pgfs.Acquirer(network, target, dict.fromkeys(leaves, 1), budget=6, policy="greedy")
        compiled = time.process_time()
        results = [acquirer.acquire(case) for case in cases]
        step = (time.process_time() - compiled) / sum(len(result.features) for result in results)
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


if __name__ == "__main__":
    main(Path(sys.argv[1]))
