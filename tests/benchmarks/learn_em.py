"""Learn alarm's tables from cases with 30% of their cells missing, beside pyAgrum's EM.

python tests/benchmarks/learn_em.py SHARED_FOLDER
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyagrum
from load_networks import timed
from printing import heading, row

import pgfs

CASES, TEST_CASES, MISSING = 2_000, 50_000, 0.3


def log_likelihood(network, cases):
    codes = {name: network.coder(name).code_column(cases[name]) for name in network.variables}
    return sum(
        np.log(network.table(name)[tuple(codes[member] for member in (*network.parents(name), name))]).mean()
        for name in network.variables
    )


def learn_with_pyagrum(truth, cases, folder):
    """Its CPU seconds and its network. It gets the arcs and the states, and starts from its own estimate."""
    truth.save(folder / "truth.bif")
    template, marked = pyagrum.loadBN(str(folder / "truth.bif")), cases.astype(object).fillna("?")
    start = time.process_time()
    learner = pyagrum.BNLearner(marked, template, ["?"])
    learner.setNumberOfThreads(1)
    learner.useSmoothingPrior(1)
    learner.useEM(1e-4)
    learned = learner.learnParameters(template.dag())
    seconds = time.process_time() - start
    pyagrum.saveBN(learned, str(folder / "learned.bif"))
    return seconds, pgfs.load_network(folder / "learned.bif")


def main(networks):
    pyagrum.setNumberOfThreads(1)
    pyagrum.initRandom(1)
    truth = pgfs.load_network(networks / "alarm.bif.gz")
    cases, test = truth.sample(CASES, random_state=2), truth.sample(TEST_CASES, random_state=3)
    cases = cases.mask(np.random.default_rng(4).random(cases.shape) < MISSING)
    arcs = list(truth.to_networkx().edges)

    heading("Tables", "Test log likelihood a case", "Seconds")
    row("The true ones", f"{log_likelihood(truth, test):.4f}", "")
    pgfs.learn_network(cases[:100], "HYPOVOLEMIA", arcs)  # this compiles the kernel
    for title, smoothing in {"pgfs": None, "pgfs, `smoothing=1`": 1}.items():
        seconds, learned = timed(
            lambda s=smoothing: pgfs.learn_network(cases, "HYPOVOLEMIA", arcs, smoothing=s)
        )
        row(title, f"{log_likelihood(learned, test):.4f}", f"{seconds:.2f}")
    with tempfile.TemporaryDirectory() as folder:
        seconds, learned = learn_with_pyagrum(truth, cases, Path(folder))
    row(f"pyAgrum {pyagrum.__version__}", f"{log_likelihood(learned, test):.4f}", f"{seconds:.0f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "data/networks")
