import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.linear_model import Lasso, LassoCV, MultiTaskLasso, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import scale

from pgfs import EmbeddedSelector
from pgfs.selection.solvers import PenalisedFit
from tests.selection.references import continuous, messy


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_weights_are_scikit_learns(form):
    X, classes = continuous(columns=30, classes=3)
    y = scale(X[:, :3] @ [1, -2, 0.5] + classes)
    for penalty, target, peer in [
        ("l1", y, Lasso(0.02, tol=1e-10).fit(scale(X), y)),
        ("l21", classes, MultiTaskLasso(0.02, tol=1e-10).fit(scale(X), np.eye(3)[classes])),
        ("ridge", y, Ridge(0.02 * len(y)).fit(scale(X), y)),
    ]:
        selector = EmbeddedSelector(penalty, strength=0.02).fit(form(X), target)
        np.testing.assert_allclose(
            selector.scores_, np.linalg.norm(np.atleast_2d(peer.coef_), axis=0), atol=1e-4
        )


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("shape", [(150, 30), (60, 300)])
def test_a_folds_logistic_weights_meet_the_conditions_for_a_minimum_all_along_a_path(form, shape):
    X, y = continuous(*shape)
    train = np.arange(10, len(y))
    fit = PenalisedFit(form(X), y[:, None] * 1.0, logistic=True, shared=False, rows=train)
    for strength in 0.2, 0.1, 0.08, 0.01, 0.001:
        weights = fit.solve(strength)[:, 0]
        outputs = X[train] @ weights
        intercept = brentq(lambda shift, z=outputs: (y[train] - expit(z + shift)).sum(), -500, 500)
        slopes = (y[train] - expit(outputs + intercept)) @ X[train] / len(train)
        assert weights.any()
        np.testing.assert_allclose(slopes[weights != 0], strength * np.sign(weights[weights != 0]), atol=1e-4)
        assert abs(slopes).max() < strength + 1e-4
        held_out = log_loss(y[:10], expit(X[:10] @ weights + intercept))
        assert fit.loss(form(X[:10]), y[:10, None]) == pytest.approx(held_out, abs=1e-3)


@pytest.mark.parametrize("shape", [(150, 30), (60, 100)])
def test_held_out_losses_are_scikit_learns(shape):
    X, classes = continuous(*shape)
    y = scale(X[:, 0] + 3 * classes)
    lasso = EmbeddedSelector(cv=KFold(3)).fit(X, y).cv_loss_
    peer = LassoCV(alphas=lasso.index, cv=KFold(3), tol=1e-9, max_iter=10**5).fit(scale(X), y)
    np.testing.assert_allclose(lasso, peer.mse_path_.mean(1) / 2, atol=1e-4)
    assert len(lasso) == lasso.argmin() + 9
    for strength, loss in EmbeddedSelector("ridge", cv=KFold(3)).fit(X, y).cv_loss_.items():
        scores = cross_val_score(
            Ridge(strength * len(y)), scale(X), y, cv=3, scoring="neg_mean_squared_error"
        )
        assert loss == pytest.approx(-scores.mean() / 2)


@pytest.mark.parametrize("penalty", ["l1", "l21"])
def test_the_cross_validated_strength_keeps_the_signal_whatever_the_units(penalty):
    X, y = continuous(300, 40, classes=3)
    selector = EmbeddedSelector(penalty).fit(X, y)
    assert {0, 1, 2} <= set(selector.indices_)
    assert len(selector.indices_) < 15
    assert not selector.path_.iloc[0].any()
    assert selector.cv_loss_.idxmin() <= selector.strength_
    assert (
        EmbeddedSelector(penalty, n_jobs=2).fit(X * np.geomspace(1e-5, 1e5, 40) + 3, y).selected_
        == selector.selected_
    )


@pytest.mark.parametrize("penalty", ["l1", "l21", "ridge"])
def test_k_is_met_on_text_and_missing_cells(penalty):
    selected = EmbeddedSelector(penalty, k=5).fit(*messy()).selected_
    assert set(selected[:2]) == {"colour", "dose"}
    assert set(selected[2:4]) == {"noise", "flag"}
    assert len(selected) == 5


def test_several_targets_share_features():
    X = np.random.default_rng(0).normal(size=(100, 20))
    assert sorted(EmbeddedSelector("l21").fit(X, X[:, [3, 5]] @ [[1, 2], [-1, 1000]]).indices_) == [3, 5]


def test_noise_gives_an_empty_set_aloud():
    X, y = np.random.default_rng(0).normal(size=(150, 20)), np.arange(150) % 2
    with pytest.warns(UserWarning, match="Only 0 features"):
        EmbeddedSelector().fit(X, y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rounding_gives_a_copy_no_weight(form):
    X, y = continuous()
    assert EmbeddedSelector().fit(form(X[:, [0, 0]] + 10), y).selected_ == ["x0"]


@pytest.mark.parametrize("noise", [0, 0.05])
def test_repeated_rows_do_not_make_noise_look_useful(noise):
    rng = np.random.default_rng(0)
    X, cases = rng.normal(size=(100, 40)), rng.permutation(np.arange(100).repeat(8))
    y = X[:, 0] + X[:, 1] + rng.normal(size=100) > 0
    chosen = EmbeddedSelector().fit(X[cases] + noise * rng.normal(size=(800, 40)), y[cases]).indices_
    assert {0, 1} <= set(chosen)
    assert len(chosen) < 10
