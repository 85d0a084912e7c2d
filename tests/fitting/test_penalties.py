"""Penalised fits against scikit-learn and their optimality conditions."""

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, Ridge
from support import close, column

import regfit


def problem(seed, n, p, twins=False):
    random = np.random.default_rng(seed)
    x = (random.normal(size=(n, p)) + random.normal(size=(n, 1))) * 10.0 ** random.uniform(-1, 1, p) + 3
    if twins:
        x[:, 1], x[:, 3], x[:, 4] = x[:, 0], -2 * x[:, 0], x[:, 2] + x[:, 5]
    y = x[:, :3] / x[:, :3].std(axis=0) @ [2, -1, 0.5] + random.normal(size=n)
    return x, y, {f"x{j}": x[:, j] for j in range(p)} | {"y": y}


def oracle(x, y, options, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    scale = 1 if options.get("no_standardize") else np.sqrt(np.diag(np.cov(x.T, aweights=weights, ddof=0)))
    intercept = not options.get("no_intercept")
    if "ridge" in options:
        model = Ridge(options["ridge"], fit_intercept=intercept)
    else:
        strength = options.get("lasso") or options["elastic_net"]
        model = ElasticNet(
            strength, l1_ratio=options.get("l1_ratio", 1), fit_intercept=intercept, tol=1e-14, max_iter=10**6
        )
    model.fit(x / scale, y, sample_weight=weights)
    return np.append([model.intercept_] * intercept, model.coef_ / scale)


@pytest.mark.parametrize(
    "penalty", [{"ridge": 3.0}, {"lasso": 0.1}, {"elastic_net": 0.1, "l1_ratio": 0.3}], ids=str
)
@pytest.mark.parametrize(
    "extra", [{}, {"no_standardize": True}, {"no_intercept": True}, {"weights": "w"}], ids=str
)
@pytest.mark.parametrize("n, p", [(60, 8), (15, 30)])
def test_against_scikit_learn(penalty, extra, n, p):
    x, y, data = problem(0, n, p)
    weights = np.linspace(0.2, 3, n) if "weights" in extra else None
    fit = regfit.fit(data | ({} if weights is None else {"w": weights}), "y", **penalty, **extra)
    close(column(fit, "estimate"), oracle(x, y, penalty | extra, weights), 1e-6, 1e-8)
    assert fit.coefficients[1].std_error is None


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("n, p", [(50, 10), (12, 40), (30, 29)])
def test_optimality_conditions(seed, n, p):
    x, y, data = problem(seed, n, p, twins=seed % 2)
    strength = (0.3, 0.01, 1e-4, "auto")[seed // 2 % 4]
    fit = regfit.fit(data, "y", lasso=strength)
    slopes, penalty = column(fit, "estimate"), fit.penalty.lambda_
    residuals = y - slopes[0] - x @ slopes[1:]
    gradient = (x - x.mean(axis=0)).T @ residuals / n / x.std(axis=0)
    active = slopes[1:] != 0
    close(gradient[active], penalty * np.sign(slopes[1:][active]), 0, 1e-8)
    assert np.abs(gradient).max() <= penalty + 1e-8 and abs(residuals.mean()) < 1e-9
    close(regfit.predict(fit, data)["residual"], residuals, 0, 1e-9)


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_cross_validation_scales_within_each_training_set(name):
    x, y, data = problem(1, 43, 6)
    folds = np.arange(43) % 4
    best, cautious = (
        regfit.fit(data | {"k": folds}, "y", fold_column="k", **{name: rule}) for rule in ("auto", "1se")
    )

    def held_out(strength):
        fits = [oracle(x[folds != k], y[folds != k], {name: strength}) for k in range(4)]
        return np.mean([(y[i] - fits[k][0] - x[i] @ fits[k][1:]) ** 2 for i, k in enumerate(folds)])

    chosen = best.penalty
    close(chosen.cv_error, held_out(chosen.lambda_), 1e-7)
    assert chosen.cv_error <= min(held_out(chosen.lambda_ * factor) for factor in (0.5, 2))
    bar = next(
        point.cv_error + point.cv_std_error for point in chosen.path if point.lambda_ == chosen.lambda_
    )
    assert (
        cautious.penalty.lambda_
        == max(point.lambda_ for point in chosen.path if point.cv_error <= bar)
        > chosen.lambda_
    )


def test_the_first_term_to_enter_is_the_most_correlated():
    x, y, data = problem(2, 80, 6)
    strongest = np.abs(np.corrcoef(x.T, y)[-1, :-1]).argmax()
    assert regfit.fit(data, "y", lasso=0.01).penalty.entry_order[0].term == f"x{strongest}"


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_no_penalty_is_least_squares_and_a_constant_gets_zero(name):
    _, _, data = problem(3, 40, 5)
    close(
        column(regfit.fit(data | {"k": [0.1] * 40}, "y", **{name: 0}), "estimate"),
        [*column(regfit.fit(data, "y"), "estimate"), 0],
        1e-8,
    )


def wide_data(rows=40, columns=700, seed=0):
    random = np.random.default_rng(seed)
    x = (random.normal(size=(columns, rows)) + random.normal(size=rows)) * random.uniform(
        0.1, 10, (columns, 1)
    ) + 5
    data = {f"x{j}": column for j, column in enumerate(x)}
    return data | {
        "y": (x[:6] / x[:6].std(axis=1, keepdims=True)).sum(axis=0) + random.normal(size=rows)
    }, x.T


@pytest.mark.parametrize(
    "options",
    [
        {"lasso": "auto"},
        {"elastic_net": "1se", "l1_ratio": 0.5},
        {"ridge": "auto"},
        {"lasso": 0.3, "no_intercept": True},
        {"lasso": "auto", "weights": "1+x9^2", "no_standardize": True},
    ],
)
def test_wide_rows_give_what_their_cross_product_gives(options, monkeypatch):
    data = wide_data()[0]
    wide = regfit.fit(data, "y", **options)
    monkeypatch.setattr("regfit.sample.sample.is_wide", lambda *_: False)
    square = regfit.fit(data, "y", **options)
    close(list(wide.estimates.values()), list(square.estimates.values()), 1e-6, 1e-9)
    close(wide.penalty.path.data["cv_error"], square.penalty.path.data["cv_error"], 1e-6)


def test_a_lasso_past_the_limit_of_least_squares_is_optimal():
    data, x = wide_data(30, 6000)
    intercept, *slopes = regfit.fit(data, "y", lasso=0.1).estimates.values()
    gradient = (x - x.mean(axis=0)).T @ (data["y"] - intercept - x @ slopes) / 30 / x.std(axis=0)
    active = np.flatnonzero(slopes)
    close(gradient[active], 0.1 * np.sign(slopes)[active], 1e-7)
    assert len(active) > 5 and np.abs(gradient).max() < 0.1 + 1e-8
    with pytest.raises(regfit.DataError, match="limit"):
        regfit.fit(data, "y")


@pytest.mark.parametrize("shape", [(300, 150), (60, 150)])
def test_the_followed_path_needs_no_repair(shape, monkeypatch):
    """A wrong turn would be mended, and so show only as time."""
    for name in ("_by_swapping", "_by_descent"):
        monkeypatch.delattr(f"regfit.fitting.penalised.lasso.{name}")
    assert max(regfit.fit(wide_data(*shape)[0], "y", lasso="auto").penalty.path.data["nonzero"]) > 30


def test_a_wide_elastic_net_needs_no_step_by_step_descent(monkeypatch):
    """A wrong solution in the rows' space would be mended, and so show only as time."""
    monkeypatch.delattr("regfit.fitting.penalised.lasso._by_descent")
    fit = regfit.fit(wide_data(20, 700)[0], "y", elastic_net=0.3, l1_ratio=0.1)
    assert np.count_nonzero(column(fit, "estimate")) > 60


def test_too_many_values_are_refused_before_the_rest_is_read(write, small_blocks, monkeypatch):
    small_blocks(2000)
    for name, value in {"MAX_COLUMNS": 10, "MAX_STREAMED_TERMS": 5, "MAX_WIDE_CELLS": 20 * 50}.items():
        monkeypatch.setattr(f"regfit.limits.{name}", value)
    rows = [",".join(map(str, row)) for row in np.random.default_rng(0).integers(99, size=(2000, 21))]
    header = ",".join(f"x{j}" for j in range(21))
    assert regfit.fit(write("\n".join([header, *rows[:50]])), "x0", lasso=1).n == 50
    with pytest.raises(regfit.DataError, match="50 rows"):
        regfit.fit(write("\n".join([header, *rows, "1,2", *rows])), "x0", lasso=1)
