"""Small, awkward experiments in which the truth is known: how often does each test or interval mislead?

`python tests/statistics/designs.py 4000` prints the table in docs/methods.md.
"""

import sys

import numpy as np

import regfit

DESIGNS = {}


def design(name):
    """Registers a function that simulates once, and says for each claim whether it was wrong."""
    return lambda simulate: DESIGNS.setdefault(name, simulate)


def rejects(row, key="p_value"):
    p_value = getattr(row, key)
    return p_value is not None and p_value < 0.05


def misses(lower, upper, truth):
    return bool((lower is not None and truth < lower) or (upper is not None and truth > upper))


def term_claims(fit, truth=0.0):
    row = fit.coefficients[-1]
    return {"interval": misses(row.lower, row.upper, truth), "joint test": rejects(fit.anova[0])}


def plates(random, sizes=(10,) * 12):
    """Four treatments of three plates, none with any effect."""
    plate = np.repeat(np.arange(12), sizes)
    effect = random.normal(size=12)[plate]
    return {
        "trt": np.array(list("ABCD"))[plate // 3],
        "plate": plate,
        "y": effect + random.normal(size=len(plate)),
    }, effect


@design("Least squares, 8 rows, one far x")
def least_squares(random):
    x = np.array([1, 2, 2, 3, 3, 4, 4, 20.0])
    fit = regfit.fit({"x": x, "y": random.normal(size=8)}, "y", anova=True, diagnostics=True)
    new = regfit.predict(fit, at={"x": 9})
    return term_claims(fit) | {
        "prediction": misses(new["lower"][0], new["upper"][0], random.normal()),
        "lack of fit": rejects(fit.diagnostics.lack_of_fit),
        "RESET": rejects(fit.diagnostics.reset),
    }


@design("Least squares, 20 rows")
def scatter(random):
    fit = regfit.fit({"x": np.arange(20.0) ** 2, "y": random.normal(size=20)}, "y", diagnostics=True)
    return {"Breusch-Pagan": rejects(fit.diagnostics.breusch_pagan)}


@design("Standard curve, 6 rows, weights 1/x²")
def standard_curve(random):
    x = np.array([1, 3, 10, 30, 100, 300.0])
    fit = regfit.fit({"x": x, "y": x * random.normal(1, 0.05, 6)}, "y", weights="1/x^2")
    found = regfit.predict(fit, at={"y": 20 * random.normal(1, 0.05)}, inverse=True)
    return {"inverse": misses(found["lower"][0], found["upper"][0], 20)}


@design("`--robust hc3`, groups of 4, 8 and 12 with SD 3, 1, 1")
def uneven(random):
    g = np.repeat(list("ABC"), (4, 8, 12))
    data = {"g": g, "y": random.normal(size=24) * np.where(g == "A", 3, 1)}
    return term_claims(regfit.fit(data, "y", "g", robust="hc3", anova=True))


@design("`--robust hac`, 100 rows, autocorrelation 0.3")
def drift(random):
    y = np.convolve(random.normal(size=130), 0.3 ** np.arange(31), "valid")
    return term_claims(regfit.fit({"t": np.arange(100), "y": y}, "y", robust="hac", anova=True))


@design("`--cluster`, 4 treatments × 3 plates")
def clusters(random):
    return term_claims(regfit.fit(plates(random)[0], "y", "trt", cluster="plate", anova=True))


@design("`--cluster`, the same with weights and 3 to 20 rows a plate")
def weighted_clusters(random):
    data = plates(random, (3, 20, 8) * 4)[0]
    data["w"] = random.uniform(0.3, 3, len(data["y"]))
    return term_claims(regfit.fit(data, "y", "trt", cluster="plate", weights="w", anova=True))


@design("`--cluster`, the same, binomial")
def binomial_clusters(random):
    data, effect = plates(random, (20,) * 12)
    data["y"] = random.random(240) < 1 / (1 + np.exp(-0.7 * effect))
    return term_claims(regfit.fit(data, "y", "trt", cluster="plate", family="binomial", anova=True))


@design("`--cluster`, the same, Poisson")
def poisson_clusters(random):
    data, effect = plates(random)
    data["y"] = random.poisson(np.exp(1 + 0.3 * effect))
    return term_claims(regfit.fit(data, "y", "trt", cluster="plate", family="poisson", anova=True))


@design("`--cluster`, 6 uneven runs across a factor of 320 levels")
def large_factor(random):
    level, run = np.arange(1600) % 320, random.choice(6, 1600, p=[0.3, 0.2, 0.2, 0.1, 0.1, 0.1])
    x = random.normal(size=1600) + run / 2
    y = (
        x * random.normal(0, 0.3, 6)[run]
        + random.normal(size=(6, 320))[run, level]
        + random.normal(size=1600)
    )
    rows = regfit.fit(
        {"x": x, "g": level, "run": run, "y": y}, "y", "x,factor(g)", cluster="run"
    ).coefficients
    return {name: misses(rows[i].lower, rows[i].upper, 0) for name, i in (("slope", 1), ("a level", -1))}


@design("`--random`, 4 treatments × 3 plates")
def random_plates(random):
    fit = regfit.fit(plates(random)[0], "y", compare="trt", random="plate", anova=True)
    return term_claims(fit) | {"Tukey": any(map(rejects, fit.comparisons))}


@design("`--random`, the same with 3 to 20 rows a plate")
def uneven_plates(random):
    data = plates(random, (3, 20, 8) * 4)[0]
    fit = regfit.fit(data, "y", compare="trt", control="A", random="plate", anova=True)
    return term_claims(fit) | {"Dunnett": any(map(rejects, fit.comparisons))}


@design("`--compare`, groups of 2, 3, 5 and 9")
def comparisons(random):
    data = {"g": np.repeat(list("ABCD"), (2, 3, 5, 9)), "y": random.normal(size=19)}
    return {
        name: any(map(rejects, regfit.fit(data, "y", compare="g", control=control).comparisons))
        for name, control in (("Tukey", None), ("Dunnett", "A"))
    }


@design("Binomial, 12 rows of 8 trials")
def binomial(random):
    data = {"x": np.arange(12) // 2, "n": [8] * 12, "y": random.binomial(8, 0.25, 12)}
    return term_claims(regfit.fit(data, "y", "x", family="binomial", trials="n", anova=True))


@design("Poisson, 12 rows of mean 3")
def poisson(random):
    data = {"x": np.arange(12) // 2, "y": random.poisson(3, 12)}
    fit = regfit.fit(data, "y", family="poisson", anova=True, diagnostics=True)
    return term_claims(fit) | {"RESET": bool(fit.diagnostics.reset) and rejects(fit.diagnostics.reset)}


@design("Gamma, 3 groups of 4, shape 5")
def gamma(random):
    data = {"g": np.repeat(list("ABC"), 4), "y": random.gamma(5, size=12)}
    return term_claims(regfit.fit(data, "y", "g", family="gamma", anova=True))


@design("Bayes, 8 rows")
def bayes(random):
    x = np.arange(8.0)
    fit = regfit.fit({"x": x, "y": 0.5 * x + random.normal(size=8)}, "y", bayes=True)
    row, statistics = fit.coefficients[1], fit.statistics
    return {
        "interval": misses(row.lower, row.upper, 0.5),
        "σ's interval": misses(statistics.sigma_lower, statistics.sigma_upper, 1),
    }


def dose_response(random, doses, copies, noise):
    x, ec50, hill = np.repeat(doses, copies), 10 ** random.uniform(0, 1), random.uniform(0.8, 2)
    y = 10 + 90 / (1 + (x / ec50) ** hill) + random.normal(0, noise, len(x))
    rows = {row.term: row for row in regfit.fit({"x": x, "y": y}, "y", curve="4pl").coefficients}
    return {
        name: misses(rows[name].lower, rows[name].upper, truth)
        for name, truth in (("ec50", ec50), ("hill", -hill))
    }


@design("4PL, 8 doses × 3, noise 5% of the range")
def precise_curve(random):
    return dose_response(random, [0, 0.1, 0.3, 1, 3, 10, 30, 100], 3, 4.5)


@design("4PL, 6 doses × 2, noise 10%")
def noisy_curve(random):
    return dose_response(random, [0, 0.3, 1, 3, 10, 100], 2, 9)


def error_rates(name, repeats):
    random = np.random.default_rng(0)
    runs = [DESIGNS[name](random) for _ in range(repeats)]
    return {claim: float(np.mean([run[claim] for run in runs])) for claim in runs[0]}


if __name__ == "__main__":
    print("| Design | Wrong, in per cent |\n|---|---|")
    for name in (name for name in DESIGNS if any(part in name for part in sys.argv[2:] or [""])):
        rates = error_rates(name, int(sys.argv[1]))
        print(
            f"| {name} | {', '.join(f'{claim} {100 * rate:.1f}' for claim, rate in rates.items())} |",
            flush=True,
        )
