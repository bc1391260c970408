"""Try every offer as the next purchase, with greedy's purchases after it, as deep as the work allows.

This is a rollout policy (Bertsekas, Tsitsiklis and Wu 1997). It sees what greedy cannot: a feature that
informs only with another, one that tells which others matter, and a fee that later purchases share.
Once few enough features are left, the same work solves the rest exactly.
"""

import math

import numpy as np

from pgfs._compile.kernels import lean_kernel, with_fixed_types
from pgfs._utils.arrays import Floats
from pgfs.acquisition.core.desk import ASK_GREEDY, NOT_WORTH, TIE, Desk, score_offers
from pgfs.acquisition.core.problem import Problem
from pgfs.acquisition.core.run import Run
from pgfs.acquisition.policies.optimal import optimal_work, solve
from pgfs.acquisition.policies.rollout import roll_out, stopping_value
from pgfs.acquisition.policies.search import Search

_GROWTH = 4
"""Each round of the race walks this many times more paths for each offer than the round before."""
_MOST_PATHS = 256
_FINAL_HEATS = 6
_STANDARD_ERRORS = 2.0
_LEAST_STEPS_AN_OFFER = 32


@with_fixed_types
@lean_kernel
def _appraise(
    desk: Desk, level: int, offer: int, paths: int, seed: int, steps: int
) -> tuple[float, int, bool]:
    """`roll_out`; or for NOT_WORTH, score the offers and value stopping. One kernel compiles sooner."""
    if offer != NOT_WORTH:
        return roll_out(desk, level, offer, 1 / paths, seed, steps)
    score_offers(desk, level)
    return stopping_value(desk, level)[0], 0, True


class Lookahead(Search):
    """A search of about `work` a decision, in the units of `step_work`.

    If the work is `shared`, a history gets the part of it that matches its chance, and greedy takes over
    where that is too little to try every offer. All cases together then cost a bounded amount.
    """

    name = "lookahead"

    def __init__(self, problem: Problem, work: float, *, shared: bool) -> None:
        super().__init__()
        self.most_steps, self.shared = max(int(work / problem.step_work), 8), shared
        if shared:
            self.planned_chance = _LEAST_STEPS_AN_OFFER * len(problem.offers) / self.most_steps

    def steps(self, run: Run) -> int:
        if not self.shared:
            return self.most_steps
        return int(self.most_steps * 2.0 ** round(math.log2(run.desk.histories["chance"][run.level])))

    def search(self, run: Run, steps: int) -> int:
        desk, level = run.desk, run.level
        if (
            optimal_work(run.problem, np.flatnonzero(desk.prices[level] < np.inf))
            <= steps * run.problem.step_work
        ):
            return solve(run)
        stopping = _appraise(desk, level, NOT_WORTH, 1, 0, 0)[0]
        scores = desk.scores[level].astype(np.float32)  # so that rounding errors do not order tied offers
        offers = sorted(run.open_offers().values(), key=lambda offer: -scores[offer])
        margin = desk.prices[level].min() * (TIE - 1) + stopping * 1e-14
        finalists, exact = _race(run, offers, steps)
        best, to_beat = NOT_WORTH if exact else ASK_GREEDY, np.array([stopping])
        for offer, values in finalists.items():
            # Greedy's choice comes first, and gives way only to one that is clearly better.
            lead = values - to_beat
            doubt = (
                0.0
                if offer == offers[0]
                else _STANDARD_ERRORS * lead.std() / math.sqrt(max(len(lead) - 1, 1))
            )
            if lead.mean() > doubt + margin:
                best, to_beat = (offer if exact or offer != offers[0] else ASK_GREEDY), values
        return best


def _race(run: Run, offers: list[int], steps: int) -> tuple[dict[int, Floats], bool]:
    """Independent estimates of the values of the first offer and its rivals, and whether they are exact.

    Rounds with ever more paths for ever fewer offers pick a rival, and the final then judges it afresh.
    """
    paths, final_steps, steps = 1, steps // 3, steps - steps // 3
    while True:
        values, spent, exact = {}, 0, True
        for offer in offers:
            values[offer], taken, whole = _appraise(run.desk, run.level, offer, paths, paths, steps)
            spent, exact = spent + taken, exact and whole
            if spent > steps:
                break
        if exact:
            return {offer: np.array([value]) for offer, value in values.items()}, len(values) == len(offers)
        steps -= spent
        affordable = len(values) * steps / (_GROWTH * max(spent, 1))
        ahead = sorted([*values][1:], key=lambda offer: -values[offer])[: max(int(affordable / 3), 1)]
        offers = [offer for offer in values if offer in ahead or offer == offers[0]]
        if affordable < 2 or paths >= _MOST_PATHS:
            break
        paths *= _GROWTH
    steps_a_path = max(spent, 1) / len(values) / paths
    paths = int(np.clip(final_steps / (2 * _FINAL_HEATS * steps_a_path), 1, _MOST_PATHS))
    seeds = range(1, _FINAL_HEATS + 1)
    return {
        offer: np.array(
            [_appraise(run.desk, run.level, offer, paths, seed, final_steps)[0] for seed in seeds]
        )
        for offer in [offers[0], *ahead[:1]]
    }, False
