"""Selection against brute force."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from support import close, codes, lab_data, same_fit

import regfit
from regfit.fitting.selection import bounds
from regfit.sample.folds import fold_numbers


def problem(seed):
    """Data, each term's columns, and what each term needs."""
    random = np.random.default_rng(seed)
    n = int(random.integers(25, 70))
    x = random.normal(size=(6, n)) + random.uniform(0, 2) * random.normal(size=n)
    twist = seed % 5
    if twist == 1:
        x[4] = x[0]
    elif twist == 2:
        x[5] = x[0] + x[1] + 1e-5 * random.normal(size=n)
    elif twist == 3:
        x[3] = x[1] - x[2]
    g = np.resize([0, 1, 2], n)
    columns = {f"x{j}": x[j : j + 1] for j in range(6)}
    needs = {}
    if seed % 2:
        indicators = np.array([g == 1, g == 2], float)
        columns |= {"g": indicators, "x0^2": x[:1] ** 2, "g:x1": indicators * x[1]}
        needs = {"x0^2": {"x0"}, "g:x1": {"g", "x1"}}
    everything = np.vstack(list(columns.values()))
    y = (
        random.normal(size=len(everything)) * (random.random(len(everything)) < 0.4)
    ) @ everything + random.normal(size=n)
    data = {f"x{j}": x[j] for j in range(6)} | {
        "g": np.array(list("abc"))[g],
        "y": y,
        "w": random.uniform(0.5, 2, n) if seed % 3 == 0 else np.ones(n),
    }
    return data, columns, needs


def scorer(data, columns, criterion):
    n, root = len(data["y"]), np.sqrt(data["w"])

    def solve(terms):
        x = (np.vstack([np.ones(n), *(columns[term] for term in terms)]) * root).T
        slopes, _, rank, _ = np.linalg.lstsq(x, data["y"] * root, rcond=1e-11)
        return ((data["y"] * root - x @ slopes) ** 2).sum(), rank

    full, full_rank = solve(columns)

    def score(terms):
        rss, rank = solve(terms)
        k = rank + 1
        deviance = n * (np.log(2 * np.pi * rss / n) + 1) - np.log(data["w"]).sum()
        cp = rss / (full / (n - full_rank)) - n + 2 * rank
        return {
            "aic": deviance + 2 * k,
            "bic": deviance + np.log(n) * k,
            "aicc": deviance + 2 * k * n / (n - k - 1),
            "cp": cp,
        }[criterion]

    return score, lambda terms: solve(terms)[1]


@pytest.mark.parametrize("seed", range(60))
def test_all_subsets_against_brute_force(seed):
    data, columns, needs = problem(seed)
    criterion = ("aic", "bic", "aicc", "cp")[seed // 2 % 4]
    keep, most = ["x2"] * (seed % 7 == 0), 3 if seed % 4 == 3 else None
    score, rank = scorer(data, columns, criterion)

    def is_allowed(terms):
        needed = set(keep).union(*(needs.get(term, ()) for term in terms))
        return needed <= set(terms) and all(
            rank(set(terms) - {term}) < rank(terms) for term in set(terms) - needed
        )

    models = [
        terms
        for size in range((most or len(columns)) + 1)
        for terms in combinations(columns, size)
        if is_allowed(terms)
    ]
    values = {terms: score(terms) for terms in models}
    each_size = seed % 3 == 1
    found = regfit.select(
        data,
        "y",
        list(columns),
        weights="w",
        method="all-subsets",
        criterion=criterion,
        keep=keep,
        max_terms=most,
        each_size=each_size,
    ).selection
    assert found.proven_optimal
    close([subset.value for subset in found.best], sorted(values.values())[:6], 0, 1e-6)
    close([score(subset.terms) for subset in found.best], [subset.value for subset in found.best], 0, 1e-6)
    if each_size:
        sizes = sorted({len(terms) for terms in models})
        close(
            [subset.value for subset in found.each_size],
            [min(v for t, v in values.items() if len(t) == size) for size in sizes],
            0,
            1e-6,
        )


@pytest.mark.parametrize("seed", range(4))
def test_all_subsets_of_sixteen(seed, monkeypatch):
    """Deep enough for the bounds to decide, with no local search to find the answer first."""
    monkeypatch.setattr("regfit.fitting.selection.seeding.VISITS", 0)
    monkeypatch.setattr("regfit.limits.BATCH_CELLS", 3000)
    random = np.random.default_rng(seed)
    x = random.normal(size=(16, 40)).cumsum(axis=0) if seed % 2 else random.normal(size=(16, 40))
    y = 0.3 * x[3] - 0.3 * x[4] + random.normal(size=40)
    gram, values = np.cov([*x, y]) * 39, []
    for size in range(17):
        sets = (
            np.array(list(combinations(range(16), size)), int).reshape(-1, size)
            if size
            else np.zeros((1, 0), int)
        )
        moments = gram[sets, -1][..., None]
        rss = gram[-1, -1] - (moments * np.linalg.solve(gram[sets[:, :, None], sets[:, None]], moments)).sum(
            axis=(1, 2)
        )
        values += list(40 * (np.log(2 * np.pi * rss / 40) + 1) + 2 * (size + 2))
    found = regfit.select(
        {f"x{j}": row for j, row in enumerate(x)} | {"y": y}, "y", method="all-subsets", top=29
    ).selection
    close([subset.value for subset in found.best], sorted(values)[:30])


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("method", ["forward", "backward", "stepwise"])
def test_each_step_is_the_best_allowed(seed, method):
    data, columns, needs = problem(seed)
    score, _ = scorer(data, columns, "aic")
    found = regfit.select(data, "y", list(columns), weights="w", method=method).selection
    terms = set(columns) if method == "backward" else set()

    def best_neighbour():
        movable = {"forward": set(columns) - terms, "backward": terms}.get(method, set(columns))
        models = [terms ^ {term} for term in movable]
        return min(
            (score(model) for model in models if all(needs.get(t, set()) <= model for t in model)),
            default=np.inf,
        )

    for step in found.trace[1:]:
        before, best = score(terms), best_neighbour()
        terms ^= {step.term}
        close(step.value, score(terms), 0, 1e-6)
        assert (
            abs(step.value - best) < 1e-6 or abs(step.value - before) < 1e-6
        )  # or it dropped a redundant term
    assert terms == set(found.selected) and best_neighbour() > found.value - 1e-6


def noise(n, p, seed=0):
    return pd.DataFrame(
        np.random.default_rng(seed).normal(size=(n, p + 1)), columns=["y", *(f"x{j}" for j in range(p))]
    )


def test_the_time_limit_gives_a_true_gap():
    data = noise(90, 35)
    optimum = regfit.select(data, "y", method="all-subsets").selection
    hurried = regfit.select(data, "y", method="all-subsets", time_limit=1e-9)
    assert optimum.proven_optimal and not hurried.selection.proven_optimal and "time_limit" in codes(hurried)
    assert hurried.selection.value - hurried.selection.gap <= optimum.value <= hurried.selection.value


def test_more_candidates_than_rows():
    data = noise(25, 80)
    data["y"] = 0.1 * data.y + data.x3 - 2 * data.x70
    assert set(regfit.select(data, "y", method="forward", max_terms=2).selection.selected) == {"x3", "x70"}
    assert regfit.select(data, "y").statistics.df_residual >= 1
    for options in ({"method": "backward"}, {"method": "all-subsets"}, {"criterion": "cp"}):
        with pytest.raises(regfit.DataError, match="too few"):
            regfit.select(data, "y", **options)


def test_the_smallest_perfect_model_wins():
    data = noise(30, 6)
    data["y"] = data.x1 + data.x4
    for method in ("stepwise", "backward", "all-subsets"):
        assert sorted(regfit.select(data, "y", method=method).selection.selected) == ["x1", "x4"]


def test_the_chosen_model_is_fitted_on_the_shared_rows():
    data = lab_data()
    data.loc[:9, "c"] = np.nan
    fit = regfit.select(data, "y", "poly(a,2),b,c,g", criterion="bic", robust="hc3")
    assert "c" not in fit.selection.selected and fit.rows_dropped == 10
    same_fit(fit, regfit.fit(data[10:], "y", sorted(fit.selection.selected), robust="hc3"))
    assert len(regfit.predict(fit, data[["a", "b", "g"]])["predicted"]) == 120


@pytest.mark.parametrize("method", ["stepwise", "all-subsets"])
def test_folds_repeat_the_whole_search(method):
    data = noise(40, 8, seed=3)
    folds = fold_numbers(0, 40, 5, seed=2)
    fits = [regfit.select(data[folds != fold], "y", method=method) for fold in range(5)]
    errors = np.concatenate(
        [regfit.predict(fit, data[folds == fold])["residual"] for fold, fit in enumerate(fits)]
    )
    found = regfit.select(data, "y", method=method, folds=5, seed=2).selection.cross_validation
    close(
        [found.cv_error, found.r_squared], [np.mean(errors**2), 1 - np.mean(errors**2) / data.y.var(ddof=0)]
    )
    assert {each.term: each.share for each in found.chosen} == {
        term: sum(term in fit.selection.selected for fit in fits) / 5 for term in data.columns[1:]
    }


def test_folds_depend_only_on_seed_and_row():
    whole = fold_numbers(0, 1000, 7, 1)
    assert list(fold_numbers(333, 100, 7, 1)) == list(whole[333:433])
    assert np.ptp(np.bincount(whole)) <= 1 and (whole != fold_numbers(0, 1000, 7, 2)).mean() > 0.7


def many_candidates(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(columns, rows)) + random.normal(size=rows)
    return {f"x{j}": column for j, column in enumerate(x)}, random.normal(size=5) @ x[:5], random


def test_a_long_backward_search_takes_the_best_step_each_time():
    data, signal, random = many_candidates(250, 110)
    y, names = signal + random.normal(size=250), list(data)
    trace = regfit.select(data | {"y": y}, "y", method="backward", criterion="bic").selection.trace
    assert len(trace) > 90
    for step in trace[1:]:
        x = np.column_stack([np.ones(250), *map(data.get, names)])
        inverse = np.linalg.inv(x.T @ x)
        slopes = inverse @ x.T @ y
        losses = (slopes**2 / np.diag(inverse))[1:]
        assert step.term == names.pop(losses.argmin())
        rss = ((y - x @ slopes) ** 2).sum() + losses.min()
        close(step.value, 250 * (np.log(2 * np.pi * rss / 250) + 1) + np.log(250) * (len(names) + 2))


def test_a_wide_search_gives_what_the_cross_product_gives(monkeypatch):
    data, signal, random = many_candidates(50, 650)
    data["y"] = 3 * signal + random.normal(size=50)
    wide = regfit.select(data, "y", folds=5)
    monkeypatch.setattr("regfit.sample.sample.is_wide", lambda *_: False)
    square = regfit.select(data, "y", folds=5)
    assert wide.selection.selected == square.selection.selected != []
    close(wide.selection.cross_validation.cv_error, square.selection.cross_validation.cv_error, 1e-7)
    close(wide.statistics.aic, square.statistics.aic)


@pytest.mark.parametrize("method", ["stepwise", "backward"])
@pytest.mark.parametrize(
    "options",
    [
        {"y": "hit", "family": "binomial", "frequency": "f"},
        {"y": "of_ten", "family": "binomial", "trials": "10+0*a"},
        {"y": "events", "family": "poisson", "offset": "log(w)"},
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_bounds_change_no_step_of_a_glm_search(options, method, seed, monkeypatch):
    def search():
        terms = "a*g,poly(b,2),c,h,sin(site),I(c>1),cos(a*9)"
        return regfit.select(lab_data(seed), x=terms, method=method, each_size=True, **options).selection

    bounded = search()
    monkeypatch.setattr("regfit.fitting.family.generalised.Generalised.canonical", lambda _: None)
    assert bounded == search()


@pytest.mark.parametrize(
    "options", [{"y": "hit", "family": "binomial"}, {"y": "events", "family": "poisson", "offset": "log(w)"}]
)
def test_no_bound_is_above_the_true_score_and_most_are_near_it(options, monkeypatch):
    gaps = []

    def try_each(scorer, neighbours):
        scores = list(map(scorer._try, neighbours))
        bounds = map(scorer._value, scorer._ceilings(scorer._terms, neighbours)) if neighbours else ()
        gaps.extend(score - bound for score, bound in zip(scores, bounds, strict=True))
        return scores

    monkeypatch.setattr("regfit.fitting.selection.refitting._Scorer._try_each", try_each)
    regfit.select(lab_data(), x="a,b,c,g,h,site", **options)
    assert min(gaps) > -1e-9 and np.median(gaps) < 0.1


@pytest.mark.parametrize("seed", range(20))
def test_no_bound_shuts_out_the_best_model_of_any_size(seed):
    """On small problems the local search finds the winners, and would hide a wrong bound."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(30, 3)) @ random.normal(size=(3, 9)) + 0.3 * random.normal(size=(30, 9))
    y = x @ random.normal(size=9) + random.normal(size=30)
    r = np.linalg.qr(np.column_stack([x, y]), mode="r")
    nodes, kept = bounds.Nodes.first(r, np.linalg.inv(r[:-1, :-1]), 0, np.arange(9), np.zeros(9)), []
    for is_kept in random.random(seed % 4) < 0.5:
        kept += [nodes.terms[0, pivot := random.integers(nodes.free)]] * int(is_kept)
        nodes = nodes.children(np.array([pivot]))[0 if is_kept else 1]
    for more in range(nodes.free):
        models = (x[:, [*kept, *some]] for some in combinations(nodes.terms[0], more))
        least = min(((y - matrix @ np.linalg.lstsq(matrix, y)[0]) ** 2).sum() for matrix in models)
        for share, survivors in [(1 + 1e-9, 1), *[(0.999, 0)] * (more <= 2)]:
            limits = np.where(np.arange(10) == len(kept) + more, share * least, -1.0)
            assert len(bounds.promising(nodes, limits).rss) == survivors
