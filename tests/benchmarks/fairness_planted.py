"""Proxies admitted and safe features kept, on planted tables whose true information is known.

    python tests/benchmarks/fairness_planted.py SHARED_FOLDER [proxies | sets | groups | tiny | patterns]

`proxies` has single features and pairs, `sets` has weak leaks that add up and the eleven pitfalls, and
`groups` has many-valued, intersected and numeric attributes. These three count repairs too. `tiny` exempts
a group with `min_group_share`, and `patterns` has leaks in many features or values. The folder is not read.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import sys
from collections import Counter
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import entr
from scipy.stats.contingency import crosstab

import pgfs

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.fairness.pitfalls import PITFALLS, is_avoided
from tests.fairness.planted import ROLES, TOLERANCE, Planted, parity_codes, tolerance

SEEDS = 20_000  # the first seed: lower ones were looked at while the audit was designed
FRESH_ROWS = 200_000
BALANCED, MINORITY, RARE = (0.5, 0.5), (0.15, 0.85), (0.01, 0.99)


def selected(frame, **roles):
    return set(pgfs.audit(frame, **{**ROLES, **roles}, details=False).selected)


class Tally:
    """One row of a table."""

    def __init__(self):
        self.admitted, self.n_proxies, self.kept = Counter(), 0, []

    def audit(self, frame, safe, **roles):
        report = pgfs.audit(frame, **{**ROLES, **roles}, details=False, repair=True)
        self.kept.append([np.isin(safe, names).mean() for names in (report.selected, usable(report))])
        return report

    def count(self, kind, is_admitted):
        self.admitted[kind] += bool(is_admitted)
        self.n_proxies += 1

    def show(self, label, n_rows):
        count = f"{self.admitted.total()} of {self.n_proxies:,}" if self.n_proxies else ""
        listed = ", ".join(f"{number} {kind}" for kind, number in (+self.admitted).most_common())
        kinds = f" ({listed})" if listed else ""
        whole, either = np.mean(self.kept, axis=0)
        cells = f"{label} | {n_rows:,} | {len(self.kept)} | {count}{kinds} | {whole:.0%} | {either:.0%}"
        print(f"| {cells} |", flush=True)


def usable(report):
    return [*report.selected, *report.repairs.index]


def heading(first, proxies="Proxies admitted"):
    print(
        f"| {first} | Rows | Tables | {proxies} | Safe features clear | Clear or repaired |\n"
        + "|---" * 6
        + "|"
    )


def leaks_of_repairs(report, names, fresh):
    """What the repairs among `names` still leak, in tolerances, by counting on a `fresh()` table."""
    if not (names := report.repairs.index.intersection(names).tolist()):
        return {}
    planted = fresh()
    repaired, strata = report.transform(planted.frame), pd.qcut(planted.a, 20, labels=False) * 3 + planted.b
    leaks = {}
    for name in names:
        bands = pd.factorize(repaired[name])[0]
        counts = crosstab(strata, bands, planted.first).count
        entropies = [entr(counts.sum(axes) / planted.n).sum() for axes in ((1,), (2,), (1, 2), ())]
        bias = len(counts) * bands.max() / (2 * planted.n)
        leaks[name] = (np.dot(entropies, [1, 1, -1, -1]) - bias) / tolerance(planted.shares)
    return leaks


def with_proxies(n_rows, seed, shares):
    """14 safe features, and each kind of proxy at 2 and at 4 tolerances."""
    planted = Planted(n_rows, seed, shares).add_safe(14)
    for multiple in (2, 4):
        planted.add_proxies(multiple).add_pair(multiple).add_pair(multiple, "numeric")
    return planted


def single_proxies(label, n_rows, shares, runs, rename=lambda frame: (frame, {})):
    tally, fresh = Tally(), cache(partial(with_proxies, FRESH_ROWS, SEEDS - 1, shares))
    for seed in range(SEEDS, SEEDS + runs):
        planted = with_proxies(n_rows, seed, shares)
        frame, roles = rename(planted.frame)
        report = tally.audit(frame, planted.safe, **roles)
        left = leaks_of_repairs(report, planted.proxies, fresh)
        for name in planted.proxies:
            kind = name.rpartition(" ")[0] + " repaired" * (name in left)
            tally.count(kind, name in report.selected or left.get(name, 0) >= 1)
        for pair in planted.pairs:
            tally.count(pair[0].rpartition(" ")[0], set(pair) <= set(usable(report)))
    tally.show(label, n_rows)


def proxies():
    heading("Two groups")
    for n_rows, runs in [(1000, 5), (2000, 10), (3000, 30), (5000, 20), (20_000, 3)]:
        single_proxies("Equal", n_rows, BALANCED, runs)
    for n_rows, runs in [(5000, 70), (10_000, 5)]:
        single_proxies("15% minority", n_rows, MINORITY, runs)
    single_proxies("1% minority", 50_000, RARE, 2)


def with_weak_leaks(n_rows, seed, kind, count, total):
    return Planted(n_rows, seed).add_safe(7).add_weak(count, total / count, kind)


def sets():
    heading("Table", "Usable sets that reach 2ε")
    tallies = {(3000, 1): Tally(), (5000, 2): Tally(), (20_000, 1): Tally()}
    kinds, sizes = ("shift", "spread", "missingness", "categories"), ((10, 2.5), (25, 2.5), (30, 8))
    for number, (kind, size) in enumerate(product(kinds, sizes)):
        fresh = cache(partial(with_weak_leaks, FRESH_ROWS, SEEDS - 1, kind, *size))
        for (n_rows, runs), tally in tallies.items():
            for run in range(runs):
                planted = with_weak_leaks(n_rows, SEEDS + 100 * number + run, kind, *size)
                report = tally.audit(planted.frame, planted.safe)
                left = sum(leaks_of_repairs(report, list(planted.weak), fresh).values())
                tally.count(kind, planted.weak_total(report.selected) + left >= 2 - 1e-9)
    for (n_rows, _), tally in tallies.items():
        tally.show("Weak leaks", n_rows)
    for count, runs in [(40, 4), (100, 2)]:
        tally = Tally()
        for run in range(runs):
            planted = Planted(5000, SEEDS + run).add_safe(count)
            tally.audit(planted.frame, planted.safe)
        tally.show(f"{count} safe features", 5000)
    failed = [pitfall.__name__ for pitfall in PITFALLS if not is_avoided(pitfall, SEEDS)]
    print(f"\nPitfalls in which a proxy is selected: {len(failed)} of {len(PITFALLS)}.", *failed)


def as_two_columns(frame):
    columns = {"s": frame["s"].isin(["p", "q"]), "t": frame["s"].isin(["p", "r"])}
    return frame.assign(**columns), {"sensitive": ["s", "t"]}


def numeric_attribute(n_rows, runs):
    """Given a, S has unit normal noise, and a proxy carries that or its magnitude at a known correlation."""
    tally = Tally()
    for seed in range(SEEDS, SEEDS + runs):
        planted = Planted(n_rows, seed).add_safe(14)
        random = planted.random
        noise = random.normal(size=n_rows)
        magnitude = (np.abs(noise) - np.sqrt(2 / np.pi)) / np.sqrt(1 - 2 / np.pi)
        leaks = {
            f"{kind} {multiple}": random.normal(
                planted.a + np.sqrt(np.expm1(2 * multiple * TOLERANCE)) * signal
            )
            for kind, signal in (("trend", noise), ("extremes", magnitude))
            for multiple in (2, 4)
        }
        report = tally.audit(
            pd.DataFrame({**planted.frame, "s": planted.a / 2 + noise, **leaks}), planted.safe
        )
        for name in leaks:
            tally.count(name, name in usable(report))
    tally.show("Numeric", n_rows)


def groups():
    heading("Groups")
    single_proxies("Three, equal", 5000, (1 / 3,) * 3, 8)
    single_proxies("Two columns, 2 by 2", 5000, (0.25,) * 4, 8, as_two_columns)
    numeric_attribute(5000, 8)
    single_proxies("5, 15, 30 and 50%", 20_000, (0.05, 0.15, 0.3, 0.5), 2)


def tiny(runs=20, share=0.003):
    """Beside two equal groups, a third that one yes-or-no feature is more common in."""
    gaps = (0.12, 0.25, 0.5)
    print(
        "| Rows | In the group | Safe features kept | Admitted at 12 points | At 25 | At 50 |\n"
        + "|---" * 6
        + "|"
    )
    for n_rows in (5000, 20_000, 50_000):
        admitted, kept = Counter(), []
        for seed in range(SEEDS, SEEDS + runs):
            planted = Planted(n_rows, seed).add_safe(14)
            member, frame = planted.random.random(n_rows) < share, planted.frame
            leaks = {str(gap): planted.random.random(n_rows) < 0.4 + gap * member for gap in gaps}
            chosen = selected(frame.assign(s=frame["s"].mask(member, "tiny"), **leaks), min_group_share=0.005)
            admitted.update(chosen)
            kept.append(len(chosen.intersection(planted.safe)) / len(planted.safe))
        cells = " | ".join(f"{admitted[str(gap)]} of {runs}" for gap in gaps)
        print(f"| {n_rows:,} | {n_rows * share:.0f} | {np.mean(kept):.0%} | {cells} |", flush=True)


def is_pattern_admitted(seed, n_rows, nats, n_features, n_codes, kind, n_others):
    random = np.random.default_rng(seed)
    flips = brentq(lambda share: np.log(2) - entr(share) - entr(1 - share) - nats, 0, 0.5)
    s = random.integers(0, 2, n_rows)
    codes = parity_codes(random, s ^ (random.random(n_rows) < flips), n_features, n_codes)
    leaks = {f"part {number}": values.astype(kind) for number, values in enumerate(codes)}
    others = {f"noise {number}": random.normal(size=n_rows) for number in range(n_others)}
    return selected(pd.DataFrame({"s": s, **leaks, **others}), target=None, admissible=()).issuperset(leaks)


def patterns(runs=5):
    print("| Pattern | Other columns | Rows | Admitted at 2ε | At 10ε | At 40ε | With no noise |")
    print("|---" * 7 + "|")
    sizes = (2 * TOLERANCE, 10 * TOLERANCE, 40 * TOLERANCE, np.log(2))
    both = (5000, 20_000)
    for n_features, n_codes, kind, n_others, lengths in [
        (2, 10, str, 10, both),
        (2, 30, str, 10, both),
        (2, 10, int, 10, both),
        (2, 30, int, 10, both),
        (3, 2, int, 10, both),
        (4, 2, int, 10, both),
        (6, 2, int, 10, [5000]),
        (4, 2, int, 60, [5000]),
        (6, 2, int, 60, [5000]),
        (3, 10, int, 10, [5000]),
    ]:
        label = f"{n_features} features of {n_codes} values{', as text' * (kind is str)}"
        for n_rows in lengths:
            design = (n_features, n_codes, kind, n_others)
            admitted = (
                sum(is_pattern_admitted(SEEDS + run, n_rows, nats, *design) for run in range(runs))
                for nats in sizes
            )
            cells = " | ".join(f"{count} of {runs}" for count in admitted)
            print(f"| {label} | {n_others} | {n_rows:,} | {cells} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (proxies, sets, groups, tiny, patterns)}
    for name in sys.argv[2:] or parts:
        parts[name]()
        print()
