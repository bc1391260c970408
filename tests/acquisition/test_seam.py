"""A new kind of belief is one module: here, naive Bayes whose prior comes from Python, for each case."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import pgfs
from pgfs._compile.kernels import copy
from pgfs._compile.linking import by_reference
from pgfs.acquisition.batches import run_batch
from pgfs.inference import belief as seam
from tests.oracles import naive_bayes

ACCURACIES = {"a": 0.9, "b": 0.8, "c": 0.7}


@by_reference
class Odds(NamedTuple):
    accuracies: np.ndarray
    ratios: np.ndarray
    priors: np.ndarray
    posterior: np.ndarray


class OddsModel(seam.BeliefModel):
    def __init__(self, priors):
        self.priors, self.served = priors, []

    def open(self, known, levels):
        unknown = np.full(len(self.priors), np.nan)
        return Odds(np.array([*ACCURACIES.values()]), np.ones((levels, 1)), unknown, np.empty(2)), 1.0

    def serve(self, belief, level, rows):
        self.served.append(len(rows))
        belief.priors[rows] = self.priors[rows]


@seam.copy_level.register(Odds)
def _copy_level(belief, source, destination):
    copy(belief.ratios[source], belief.ratios[destination])


@seam.observe.register(Odds)
def _observe(belief, level, feature, state):
    ratio = belief.accuracies[feature] / (1 - belief.accuracies[feature])
    belief.ratios[level, 0] *= ratio if state else 1 / ratio
    return 0.5


@seam.posterior_at.register(Odds)
def _posterior_at(belief, level):
    return belief.posterior


@seam.measure_features.register(Odds)
def _measure_features(belief, level, weights, information):
    for feature in range(len(information)):
        information[feature] = 1e-3 * belief.accuracies[feature]


@seam.is_per_case.register(Odds)
def _is_per_case(belief):
    return True


@seam.focus.register(Odds)
def _focus(belief, level, row, codes, turns, asked):
    odds = belief.ratios[level, 0] * belief.priors[row] / (1 - belief.priors[row])
    belief.posterior[0], belief.posterior[1] = 1 / (1 + odds), odds / (1 + odds)
    return not np.isnan(odds)


def test_cases_of_one_node_stop_by_their_own_posteriors():
    rng = np.random.default_rng(0)
    codes, model = rng.integers(0, 2, (40, 3)), OddsModel(rng.uniform(0.05, 0.95, 40))
    batch = run_batch(pgfs.Acquirer(naive_bayes(0.5, ACCURACIES), "y", confidence=0.96), codes, model=model)
    assert model.served == [40]
    assert batch.costs.nunique() == 3
    for row, prior in enumerate(model.priors):
        alone = pgfs.Acquirer(naive_bayes(prior, ACCURACIES), "y", confidence=0.96)
        result = alone.acquire(dict(zip(ACCURACIES, codes[row], strict=True)))
        assert batch.costs[row] == result.cost
        assert batch.posteriors.iloc[row].to_numpy() == pytest.approx(result.posterior.to_numpy())


def test_a_learned_models_belief_is_the_one_that_decides():
    acquirer = pgfs.load(Path(__file__).parents[1] / "estimators/format_2.pgfs").acquirer_
    session = acquirer.start()
    for feature, value in {"sensor0": 0.9, "sensor1": 0.7}.items():
        twin = session.copy()
        assert session.belief.joint(feature).sum(axis=1) == pytest.approx(
            session.posterior.to_numpy(), abs=1e-4
        )
        twin.observe(feature, value)
        assert not twin.posterior.equals(session.posterior)
        session.observe(feature, value)
        assert session.belief.posterior.tolist() == session.posterior.tolist() == twin.posterior.tolist()


def test_a_learned_model_takes_a_stake_for_each_case():
    model = pgfs.load(Path(__file__).parents[1] / "estimators/format_2.pgfs").with_budget(None, error_cost=30)
    rng = np.random.default_rng(0)
    cases, stakes = pd.DataFrame(rng.normal(size=(30, 3))).add_prefix("sensor"), np.tile([0.01, 1, 100], 10)
    costs = model.acquirer_.acquire_many(cases, stake=stakes).costs
    assert costs.tolist() == [
        model.acquirer_.acquire(cases.iloc[row], stake=stakes[row]).cost for row in range(30)
    ]
    assert costs[::3].mean() < costs[2::3].mean()
