"""Training predictors on copies of the rows with some columns hidden, as the policy hides them."""

from typing import Any

import numpy as np

from pgfs._utils.arrays import Floats, Points
from pgfs.estimators.belief import seen_columns
from pgfs.estimators.ensemble import ADDITIVE, LINEAR, TREES, Stacking
from pgfs.estimators.held_out import TRIAL_STEPS, FittedFold, HeldOutRows
from pgfs.estimators.model import Scoring
from pgfs.estimators.predictors.base import Masked, TrainingRows
from pgfs.estimators.predictors.external import FrameLayout, fit_external
from pgfs.estimators.predictors.perceptron import fit_perceptrons, input_functions
from pgfs.estimators.predictors.trees import fit_masked_trees
from pgfs.estimators.trajectories import Masks, Purchases, Simulator, Strategy
from pgfs.tables.coding import CodedTable

_COPIES, _MOST_COPIES = 6, 50_000
_OFF_POLICY_COPIES, _SOFTENING = 0.2, 0.5
_PERCEPTRON_CHECKS = 12


def add_masked_predictors(held_out: HeldOutRows, purchases: list[Purchases], stacking: Stacking) -> None:
    """The masks are those that the policy gave other rows, so they say nothing of a row's own label."""
    config = held_out.config
    folds = [held_out.final, *held_out.folds]
    weights = stacking.weights.mean(axis=0)
    # They pay where discriminative models already hold their own, or where there are no others.
    is_large = len(held_out.final.table.classes) > 1500
    discriminative = weights[[LINEAR, TREES, ADDITIVE]].sum()
    is_promising = (
        held_out.has_panels or held_out.is_number or (is_large and discriminative > 0.6 * weights.sum())
    )
    wanted = [name for name in ("masked-trees", "perceptron") if name in config.deciders]
    if not (is_promising or len(wanted) == len(config.deciders)):
        wanted = []
    if not wanted and not config.estimators:
        return
    simulators, likes = [held_out.final_simulator, *held_out.simulators], [purchases[0], *purchases]
    if not held_out.share_columns:
        some = np.arange(min(len(held_out.final.table.classes), 300))
        likes[0] = held_out.final_simulator.purchases(
            held_out.final.table, some, Strategy(Scoring()), min(held_out.steps, TRIAL_STEPS)
        )
    teacher = stacking.weights[-1, [TREES, ADDITIVE]] + 0.02
    copies = [_copies(held_out, *own, teacher) for own in zip(simulators, folds, likes, strict=True)]
    fitted: dict[str, Any] = {}
    if "masked-trees" in wanted:
        fitted["masked-trees"] = fit_masked_trees(copies, config.n_jobs)
    if "perceptron" in wanted:
        inputs = [input_functions(fold.sample, fold.terms, fold.alone) for fold in folds]
        fitted["perceptron"] = fit_perceptrons(
            copies, inputs, held_out.final.sample.family, _PERCEPTRON_CHECKS, config.n_jobs
        )
    for name, estimator in config.estimators.items():
        fitted[name] = []
        for fold, own in zip(folds, copies, strict=True):
            layout = FrameLayout(held_out.dtypes, dict(zip(fold.table.names, fold.table.coders, strict=True)))
            y = fold.table.classes if fold.table.numbers is None else fold.table.numbers
            form = fitted[name][0].form if fitted[name] else 0
            fitted[name].append(fit_external(name, estimator, own, layout, y, held_out.scale.apply, form))
    for at, (simulator, fold) in enumerate(zip(simulators, folds, strict=True)):
        fold.model.predictors.update({name: own[at] for name, own in fitted.items() if own})
        simulator.refresh()
    held_out.slots += [held_out.final.model.slots[name] for name, own in fitted.items() if own]


def _copies(
    held_out: HeldOutRows, simulator: Simulator, fold: FittedFold, like: Purchases, teacher: Floats
) -> Masked:
    """Their labels are softened towards what the models of whole rows predict, which takes out noise."""
    sample, slots = fold.sample, fold.model.slots.values()

    def margins(table: CodedTable, masks: Masks, slot: int) -> Points:
        if slot not in slots:
            return np.zeros((masks.ends.size, sample.targets.shape[1]), np.float32)
        logs = simulator.member_evidence(table, masks, slot).reshape(masks.ends.size, -1)
        return logs[:, 1:] - logs[:, :1] if logs.shape[1] == 2 else logs

    def masked(own: TrainingRows, table: CodedTable, targets: Points, count: int) -> Masked:
        rows = np.resize(
            held_out.rng.permutation(len(targets)), max(min(count * len(targets), _MOST_COPIES) // 2, 1)
        )
        masks = held_out.masks(fold, like.masks, rows, 2, _OFF_POLICY_COPIES)
        masks = masks.of(np.lexsort(masks.orders.T[::-1]))  # like orders share work
        rows = np.repeat(masks.rows, 2)
        seen = seen_columns(np.repeat(masks.orders, 2, axis=0), masks.ends.ravel())
        return Masked(own, rows, seen, margins(table, masks, ADDITIVE) + sample.prior_margins, targets[rows])

    (count, width), targets = sample.values.shape, sample.targets
    teacher = teacher * [TREES in slots, ADDITIVE in slots]
    if teacher.any():
        orders = np.tile(np.arange(width, dtype=np.int32), (count, 1))
        whole = Masks(np.arange(count), orders, np.full((count, 1), width, np.int32))
        taught = sum(
            own / teacher.sum() * margins(fold.table, whole, slot)
            for own, slot in zip(teacher, (TREES, ADDITIVE), strict=True)
        )
        targets = (
            targets * (1 - _SOFTENING) + _SOFTENING * sample.family.mean(taught + sample.prior_margins)
        ).astype(np.float32)
    copies = masked(sample, fold.table, targets, _COPIES * (1 + (count < 1500)))
    if sample.held_out is None:
        return copies
    return copies._replace(held_out=masked(sample.held_out, fold.held_out, sample.held_out.targets, 4))
