"""Audits and causal questions beside their peers, and how an audit grows.

    python tests/benchmarks/fairness_speed.py SHARED_FOLDER [large | peers | growth]

`large` is an audit of 1,000 candidates by 50,000 rows, against SeqSel with causal-learn's RCIT.
SeqSel is timed on a sample. Its phase 1 treats each candidate alone: it is run on 10 of the planted leaks and
on 10 of the safe features, whose time and failures are scaled up. It tries the full admissible set first,
which suits it best here. Three tests of phase 2, given hundreds of columns, stand for the rest.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import resource
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from click.testing import CliRunner

import pgfs
from pgfs.cli import main as command
from pgfs.fairness.published import oracle_for, subsets

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.fairness.planted import ROLES, Planted
from tests.fairness.random_graphs import random_graph

ROWS, SAMPLED = 50_000, 10


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def large():
    planted = Planted(ROWS, seed=0).add_safe(940)
    for multiple in (2, 3, 4, 6, 10):
        planted.add_proxies(multiple).add_pair(multiple)
    planted.add_weak(15, 0.3)
    frame = planted.frame
    pgfs.audit(frame.iloc[:2000, [0, 1, 2, 3, -1]], **ROLES)  # imports are not timed

    _, verdicts_alone = timed(lambda: pgfs.audit(frame, **ROLES, details=False))
    report, whole = timed(lambda: pgfs.audit(frame, **ROLES))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    chosen = set(report.selected)
    admitted = len(chosen & set(planted.proxies)) + sum(set(pair) <= chosen for pair in planted.pairs)
    print("| 1,000 candidates by 50,000 rows | Measured |\n|---|---|")
    print(f"| The whole audit | {whole:.0f} s |\n| With `details=False` | {verdicts_alone:.0f} s |")
    print(f"| Peak memory of the process, table included | {peak:.1f} GB |")
    print(f"| Safe features kept | {len(chosen & set(planted.safe))} of {len(planted.safe)} |")
    print(f"| Proxies admitted | {admitted} |")
    print(f"| Candidates repaired | {len(report.repairs)} |")
    print(f"| Total of the weak leaks selected | {planted.weak_total(chosen):.1f}ε |")

    rcit = oracle_for("rcit", frame, 0.05, np.random.default_rng(0))

    def failures(names):
        return sum(not any(rcit([name], ["s"], given) for given in subsets(["a", "b"])) for name in names)

    leaks = report.table.index.difference(planted.safe)
    leaks_failed, on_leaks = np.multiply(
        timed(lambda: failures(leaks[:: len(leaks) // SAMPLED])), len(leaks) / SAMPLED
    )
    safe_failed, on_safe = timed(lambda: failures(planted.safe[:SAMPLED]))
    known = ["a", "b", *planted.safe]
    rcit(planted.proxies[:1], ["y"], known)  # nor is reading the columns
    _, three = timed(lambda: [rcit([name], ["y"], known) for name in planted.proxies[:3]])
    scale = len(planted.safe) / SAMPLED
    first, second = on_leaks + on_safe * scale, three / 3 * (leaks_failed + safe_failed * scale)
    print(f"| SeqSel with RCIT, scaled up from a sample of its tests | {first + second:.0f} s |")
    print(f"| SeqSel's time over the audit's | {(first + second) / whole:.1f} |")


def audits(folder):
    frame = Planted(5000, seed=1).add_safe(23).add_proxies(4).frame
    frame.to_csv(path := folder / "table.csv", index=False)
    arguments = ["audit", str(path), "-t", "y", "-s", "s", "-a", "a", "-a", "b"]
    ways = {
        "`audit`": lambda: pgfs.audit(frame, **ROLES),
        "`FairSelector.fit`": lambda: pgfs.FairSelector("s", ["a", "b"]).fit(frame.drop(columns="y")),
        "`FairSelector.fit` with `repair`": lambda: pgfs.FairSelector("s", ["a", "b"], repair=True).fit(
            frame.drop(columns="y"), frame["y"]
        ),
        "`pgfs audit`, once started": lambda: CliRunner().invoke(command, arguments, catch_exceptions=False),
    }
    for name, work in ways.items():
        yield f"{name}, 5,000 by 30", work, "SeqSel with RCIT", lambda: pgfs.seqsel(frame, **ROLES)
    yield (
        "`FairSelector.fit`, 5,000 by 30",
        ways["`FairSelector.fit`"],
        "SeqSel with Fisher's z",
        lambda: pgfs.seqsel(frame, **ROLES, test="fisherz"),
    )


def separations(size):
    graph, random = random_graph(0, size, 3 / size), np.random.default_rng(0)
    dag = pgfs.CausalDAG.from_networkx(graph)
    questions = [random.choice(list(graph), 5, replace=False).tolist() for _ in range(500)]
    return (
        f"500 d-separations, {size:,} variables",
        lambda: [dag.d_separated(first, second, given) for first, second, *given in questions],
        "networkx",
        lambda: [nx.is_d_separator(graph, first, second, set(given)) for first, second, *given in questions],
    )


def peers():
    print("| Job | Ours | Peer | Its time | Times faster |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, ours, peer, theirs in [*audits(Path(folder)), separations(20), separations(2000)]:
            own, other = (min(timed(work)[1] for _ in range(2)) for work in (ours, theirs))
            print(f"| {name} | {own * 1e3:,.0f} ms | {peer} | {other * 1e3:,.0f} ms | {other / own:.1f} |")


def growth():
    print("| Rows | Candidates | Groups | Time | Peak memory beyond the table |\n" + "|---" * 5 + "|")
    pgfs.audit(Planted(6000, seed=1).add_safe(7).frame, **ROLES)  # imports are not timed
    for n_rows, count, n_groups in [(20_000, 20, 2), (200_000, 20, 2), (20_000, 200, 2), (20_000, 20, 8)]:
        frame = Planted(n_rows, 1, (1 / n_groups,) * n_groups).add_safe(count).frame
        work = partial(pgfs.audit, frame, **ROLES)
        seconds = timed(work)[1]
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {n_rows:,} | {count} | {n_groups} | {seconds:.1f} s | {peak / 1e6:.0f} MB |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (large, peers, growth)}
    for name in sys.argv[2:] or parts:
        parts[name]()
        print()
