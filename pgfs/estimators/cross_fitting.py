"""What a fit learns from rows that its models never saw: their weights, their errors, and their paths."""

import numpy as np

from pgfs._utils.arrays import Codes, Floats, Rows
from pgfs.estimators.belief import seen_columns
from pgfs.estimators.choosing import Trial, best_trial, cheap_openings
from pgfs.estimators.deferral import classifiers_in
from pgfs.estimators.ensemble import PERCEPTRON, Stacking
from pgfs.estimators.held_out import TRIAL_STEPS, FittedFold, HeldOutRows
from pgfs.estimators.masked import add_masked_predictors
from pgfs.estimators.model import Learned, Paths, Scoring, Spread, Trajectories, needed_slots
from pgfs.estimators.spread import fit_spread
from pgfs.estimators.stacking import stack
from pgfs.estimators.trajectories import Purchases, Simulator, Strategy, joined

_TRIAL_ROWS, _REPLAYED_ROWS = 1600, 800


def cross_fit(held_out: HeldOutRows, synergy: Floats) -> Learned:
    config, final = held_out.config, held_out.final
    policy = Strategy(Scoring(), "greedy" if config.policy == "auto" else config.policy)
    rows = held_out.some_rows(min(_TRIAL_ROWS, held_out.most_rows))
    steps = min(held_out.steps, TRIAL_STEPS)
    purchases = held_out.purchases(policy, rows, steps)
    evidence = held_out.evidence([own.masks for own in purchases])
    off_policy = held_out.off_policy(purchases)
    stacking = stack(held_out, purchases, evidence, off_policy)
    best = Trial(policy, purchases, held_out.paths(purchases, evidence, stacking, Spread.none()))
    if held_out.steps > 1:
        best = best_trial(held_out, best, stacking, synergy)
    add_masked_predictors(held_out, best.purchases, stacking)

    policy = best.policy
    purchases = held_out.purchases(policy, held_out.rows, held_out.steps)
    evidence = held_out.evidence([own.masks for own in purchases])
    off_policy = held_out.off_policy(purchases)
    stacking = stack(held_out, purchases, evidence, off_policy)
    spread = (
        fit_spread(held_out, purchases, evidence, off_policy, stacking)
        if held_out.is_number
        else Spread.none()
    )
    _train_experts(held_out, policy)
    paths = held_out.paths(purchases, evidence, stacking, spread)
    usual = Trajectories(
        paths, _decisions(held_out, purchases), *_replays(held_out, policy, stacking, spread)
    )
    openings = (
        _opening(held_out, own, rows, stacking, spread) for own in cheap_openings(policy, paths, final.model)
    )

    used = needed_slots(stacking, policy.scoring)
    slots = final.model.slots
    predictors = {
        name: own
        for name, own in final.model.predictors.items()
        if slots[name] > PERCEPTRON or used[slots[name]]
    }
    turns = np.concatenate([fold.held_out_rows for fold in held_out.folds])
    repeats = len(turns) / len(np.unique(turns))  # a user's splits may hold a row out more than once
    return Learned(
        final.model._replace(predictors=predictors),
        stacking,
        policy.scoring,
        (usual, *openings),
        columns=tuple(held_out.dtypes.index),
        ranges={},
        searches=policy.name == "auto",
        target_weights=held_out.final_simulator.acquirer("greedy").objective.weights,
        scale=held_out.scale,
        spread=spread,
        design_effect=held_out.data.design_effect * repeats,
    )


def _train_experts(held_out: HeldOutRows, policy: Strategy) -> None:
    """On what each model would buy for its training rows."""
    for simulator, fold in zip(
        [held_out.final_simulator, *held_out.simulators], [held_out.final, *held_out.folds], strict=True
    ):
        for name, expert in classifiers_in(fold.model.experts).items():
            rows = held_out.rng.permutation(len(fold.table.classes))[:5000]
            masks = simulator.purchases(fold.table, rows, policy, held_out.steps).masks
            scores = fold.sample.scores[rows]
            fold.model.experts[name] = expert.fit(
                scores, masks.orders, masks.ends, fold.table.classes[rows], held_out.rng
            )


def _decisions(held_out: HeldOutRows, purchases: list[Purchases]) -> Codes:
    def decisions(simulator: Simulator, fold: FittedFold, own: Purchases) -> Codes:
        experts = classifiers_in(fold.model.experts).values()
        table = np.empty((*own.prices.shape, len(experts)), np.int32)
        rows, orders, ends = own.masks
        for at, expert in enumerate(experts):
            scores = fold.model.scales.apply(fold.held_out.values[rows])
            for step, end in enumerate(ends.T):
                table[:, step, at] = expert.decide(np.where(seen_columns(orders, end), scores, np.nan))
        return table

    return np.concatenate(held_out.each(decisions, purchases))


def _replays(
    held_out: HeldOutRows, policy: Strategy, stacking: Stacking, spread: Spread
) -> tuple[Paths, Paths]:
    """Some of each fold's training rows, under its model and under the final one."""
    each = max(
        min(_REPLAYED_ROWS, held_out.most_rows // 2, 3 * len(held_out.final.table.classes))
        // len(held_out.folds),
        1,
    )
    picks = [held_out.rng.permutation(len(fold.training_rows))[:each] for fold in held_out.folds]

    def replay(simulator: Simulator, fold: FittedFold, rows: Rows) -> Paths:
        return simulator.paths(
            fold.table, simulator.purchases(fold.table, rows, policy, held_out.steps), stacking, spread
        )

    in_final = np.concatenate(
        [fold.training_rows[own] for fold, own in zip(held_out.folds, picks, strict=True)]
    )
    return joined(held_out.each(replay, picks)), replay(held_out.final_simulator, held_out.final, in_final)


def _opening(
    held_out: HeldOutRows, policy: Strategy, rows: list[Rows], stacking: Stacking, spread: Spread
) -> Trajectories:
    purchases = held_out.purchases(policy, rows, held_out.steps)
    paths = held_out.each(
        lambda simulator, fold, own: simulator.paths(fold.held_out, own, stacking, spread), purchases
    )
    replays = _replays(held_out, policy, stacking, spread)
    return Trajectories(joined(paths), _decisions(held_out, purchases), *replays, *policy[2:])
