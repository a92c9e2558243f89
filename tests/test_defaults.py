"""What the default rules must not do to probabilities, tables and warnings."""

import inspect
import pickle

import numpy as np
import pytest
from imblearn.over_sampling import RandomOverSampler
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import log_loss

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from sklearn_imbalance_logit.exceptions import SeparationWarning
from tests.samples import fit_quietly, gaussian, one_hot, two_by_two


def test_a_limit_that_overfits_gives_way():
    X, y = gaussian(60_000, 12, 15, distance=0)
    model = fit_quietly(Owen(), X, y)
    assert model.diagnostics_["ridge_share"] == 1
    assert np.linalg.norm(model.coef_) < np.linalg.norm(model.limit_coef_) / 3


def test_the_ridge_comes_in_by_degrees():
    X, y = gaussian(900, 70, 20, distance=1.5)
    fits = [
        fit_quietly(Owen(intervals=False), X[:n], y[:n]) for n in range(500, 900, 20)
    ]
    partial = [fit for fit in fits if 0 < fit.diagnostics_["ridge_share"] < 1]
    assert partial
    n, share = (
        partial[0].diagnostics_["n_events"] + partial[0].diagnostics_["n_majority"],
        partial[0].diagnostics_["ridge_share"],
    )
    ends = [
        Owen(**s).fit(X[:n], y[:n]).coef_ for s in ({"C": "auto"}, {"regime": "finite"})
    ]
    assert_allclose(
        partial[0].coef_, share * ends[0] + (1 - share) * ends[1], atol=1e-6
    )


def test_the_weak_prior_adds_no_events():
    level = np.arange(3000) % 12
    y = (level < 3) & (np.arange(3000) < 48)
    X = one_hot(level)[:, 1:]
    model = fit_quietly(Owen(regime="finite"), X, y)
    assert model.predict_proba(X)[:, 1].sum() == pytest.approx(12)


def test_an_unseen_level_scores_as_the_commonest():
    level = np.repeat([0, 1, 2], [300, 6000, 3000])
    y = np.random.default_rng(0).random(9300) < np.array([0.2, 0.006, 0.008])[level]
    scores = Owen().fit(one_hot(level), y).decision_function([[0, 0, 0], [0, 1, 0]])
    assert scores[0] == scores[1]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("C", ["auto", 100.0])
def test_a_penalised_one_hot_is_shown_against_a_reference(C, layout):
    level = np.repeat([0, 1, 2], [3000, 2000, 1000])
    y = np.random.default_rng(0).random(6000) < np.array([0.03, 0.12, 0.03])[level]
    X = layout(one_hot(level))
    model, plain = Owen(C=C, regime="finite").fit(X, y), Owen(regime="finite").fit(X, y)
    table, expected = model.summary().to_pandas(), plain.summary().to_pandas()
    assert list(table["status"]) == ["ok", "aliased", "ok", "ok"]
    columns = ["estimate", "lower", "upper"]
    assert_allclose(table[columns], expected[columns], atol=0.05)
    assert_allclose(table["prediction"][1:], model.coef_[0])
    assert model.wald_test([0, 1, 2]).df == 2
    assert_allclose(pickle.loads(pickle.dumps(model)).conf_int(), model.conf_int())


@pytest.mark.parametrize("how", ["tripled", "weighted", "oversampled"])
def test_copies_do_not_fool_leave_one_out(Classifier, how):
    X, y = gaussian(10_600, 530, 40, distance=0.9)
    rows, prevalence = (X[:600], y[:600]), None
    clean = Classifier(C="auto").fit(*rows)
    if how == "tripled":
        rows = rows[0].repeat(3, axis=0), rows[1].repeat(3)
    elif how == "weighted":
        rows = *rows, np.random.default_rng(0).integers(80, 120, 600)
    else:
        rows, prevalence = (
            RandomOverSampler(random_state=0).fit_resample(*rows),
            y[:600].mean(),
        )
    copied = Classifier(C="auto", prevalence=prevalence).fit(*rows)
    losses = [
        log_loss(y[600:], model.predict_proba(X[600:])) for model in (copied, clean)
    ]
    assert losses[0] < 1.05 * losses[1]


def test_a_ridges_probability_lies_within_its_interval():
    X, y = gaussian(500, 25, 20, distance=1.5)
    model = fit_quietly(Owen(), X, y)
    chances, (low, high) = (
        model.predict_proba(3 * X)[:, 1],
        model.predict_proba_interval(3 * X).T,
    )
    assert ((low <= chances) & (chances <= high)).all()


def test_smp_leaves_groups_out_whole():
    X, y = gaussian(200, 20, 40, distance=0)
    rows = X.repeat(4, axis=0) + np.random.default_rng(1).normal(0, 0.01, (800, 40))
    fits = [
        Minimax(C="auto").fit(rows, y.repeat(4), groups=g)
        for g in (None, np.arange(800) // 4)
    ]
    assert fits[1].C_ < fits[0].C_ / 10


@pytest.mark.parametrize("sentinel", [-999, 1e9])
def test_a_flag_cancels_its_sentinel_under_a_tuned_ridge(Classifier, sentinel):
    X, y = gaussian(3000, 100)
    missing, X[:, 0] = np.arange(3000) % 10 == 0, np.maximum(X[:, 0], 0.3)
    scores = []
    for code in (np.median(X[~missing, 0]), sentinel):
        coded = np.column_stack([np.where(missing, code, X[:, 0]), X[:, 1:], missing])
        model = pickle.loads(pickle.dumps(Classifier(C="auto").fit(coded, y)))
        scores.append(model.decision_function(coded[:50]))
    assert_allclose(*scores, atol=0.01)


@pytest.mark.parametrize("C", ["auto", 1.0])
def test_a_ridge_converges_beside_a_shared_sentinel(Classifier, C):
    X, y = gaussian(3000, 100, 4)
    X[::20, :3] = 1e9
    mean = Classifier(C=C).fit(X, y).predict_proba(X[:600])[:, 1].mean()
    assert mean == pytest.approx(y.mean(), rel=0.15)


def test_an_offset_whose_class_is_in_doubt_is_refused(Classifier):
    X, y = gaussian()
    with pytest.raises(ValueError, match="rare_label"):
        Classifier(offset=0).fit(X, 1 - y)
    X[3, 0] = -np.inf
    with pytest.raises(ValueError, match=r"infinity.*column 0"):
        Classifier(offset=0).fit(X, y)


def test_sampling_is_not_corrected_twice(Classifier):
    X, y = gaussian()
    X[:, 0] = np.where(X[:, 1] > 0, np.log(10), np.log(20))
    with pytest.raises(ValueError, match="twice"):
        Classifier(offset=0, prevalence=y.mean() / 15).fit(X, y)


def test_a_class_without_weight_gives_a_constant(Classifier):
    X, y = gaussian(199, 10)
    with pytest.warns(SeparationWarning, match="weight of zero"):
        model = Classifier().fit(X, y, 1 - y)
    model = pickle.loads(pickle.dumps(model))
    assert_allclose(model.predict_proba(X[:5])[:, 1], 0.5 / 190, rtol=1e-3)


@pytest.mark.parametrize(
    ("empty", "message"), [(2, "separate some rows"), (1, "reference level has no")]
)
def test_the_warning_reads_a_column_coded_one_and_two(empty, message):
    X, y = two_by_two(0, 100, 20, 1000)
    with pytest.warns(SeparationWarning, match=f"{message}.*are positions"):
        Owen().fit(np.where(X, empty, 3 - empty), y)


def test_a_class_shows_its_source_and_a_pickle_names_no_private_module(Classifier):
    assert "def fit" in inspect.getsource(Classifier)
    assert b"logit._" not in pickle.dumps(Classifier().fit(*gaussian()))
