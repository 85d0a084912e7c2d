"""Small, awkward experiments in which the truth is known: how often does each test or interval mislead?

`python tests/statistics/designs.py 1000` prints the table in docs/methods.md.
"""

import sys
from functools import partial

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


def any_pair(data, **options):
    fit = regfit.fit(data, "y", compare="g", anova=True, **options)
    return {"any pair": any(map(rejects, fit.comparisons)), "joint test": rejects(fit.anova[0])}


def labelled(sizes):
    g = np.repeat(range(len(sizes)), sizes)
    return g, {"g": np.array(list("ABCDEF"))[g]}


@design("`--compare`, groups of 5, 15 and 15 with SD 4, 1, 1")
def noisy_group(random):
    g, data = labelled((5, 15, 15))
    return any_pair(data | {"y": random.normal(0, np.where(g, 1, 4))})


@design("`--compare`, groups of 3, 10 and 10 with SD 3, 1, 1")
def noisy_triplicate(random):
    g, data = labelled((3, 10, 10))
    return any_pair(data | {"y": random.normal(0, np.where(g, 1, 3))})


@design("`--compare`, a control of 24 with SD 1, and 4 groups of 5 with SD 2")
def large_control(random):
    g, data = labelled((24, 5, 5, 5, 5))
    return any_pair(data | {"y": random.normal(0, np.where(g, 2, 1))}, control="A")


@design("`--compare`, 4 treatments in 5 numbered blocks, one with SD 3")
def blocks(random):
    (g, data), block = labelled((5,) * 4), np.tile(range(5), 4)
    y = 3 * random.normal(size=5)[block] + random.normal(0, np.where(g, 1, 3))
    return any_pair(data | {"block": block + 1, "y": y}, x="g,block")


@design("Poisson, 3 groups of 6 with a variance 4 times the mean")
def clumped(random):
    return any_pair(labelled((6,) * 3)[1] | {"y": random.poisson(random.gamma(4, 3, 18))}, family="poisson")


@design("Negative binomial, the same")
def negative_binomial(random):
    y = random.poisson(random.gamma(4, 3, 18))
    return any_pair(labelled((6,) * 3)[1] | {"y": y}, family="negative-binomial")


@design("Binomial, 3 groups of 5 dishes of 30 seeds that differ")
def dishes(random):
    y = random.binomial(30, random.beta(6, 3, 15))
    return any_pair(labelled((5,) * 3)[1] | {"y": y}, family="binomial", trials="30")


@design("A trend over 30 years, autocorrelation 0.5")
def runs_of_years(random):
    y = np.convolve(random.normal(size=60), 0.5 ** np.arange(31), "valid")
    return term_claims(regfit.fit({"year": 1990 + np.arange(30), "y": y}, "y", anova=True))


@design("`--calibration`, 6 standards × 2 with a CV of 5%")
def calibration(random):
    x = np.repeat([1, 3, 10, 30, 100, 300.0], 2)
    fit = regfit.fit({"x": x, "y": x * random.normal(1, 0.05, 12)}, "y", calibration=True)
    found = regfit.predict(fit, {"y": [2, 250] * random.normal(1, 0.05, 2)}, inverse=True)
    ends = zip(found["lower"], found["upper"], (2, 250), strict=True)
    return {name: misses(*each) for name, each in zip(("a low unknown", "a high one"), ends, strict=True)}


@design("`--random`, growth rates of 2 × 5 plants on 6 days")
def growth_rates(random):
    plant, day = np.indices((10, 6)).reshape(2, -1)
    start, rate = random.normal(size=(2, 10))[:, plant]
    data = labelled((30, 30))[1] | {
        "plant": plant,
        "day": day,
        "y": start + rate * day + random.normal(size=60),
    }
    return {"rates": rejects(regfit.fit(data, "y", compare="g", slope="day", random="plant").comparisons[0])}


@design("`--random`, 2 treatments × 6 rows in each of 3 runs")
def repeated_experiment(random):
    (g, data), run = labelled((18, 18)), np.tile(np.repeat(range(3), 6), 2)
    y = 2 * random.normal(size=3)[run] + random.normal(size=(2, 3))[g, run] + random.normal(size=36)
    return any_pair(data | {"run": run, "y": y}, random="run")


@design("`--random`, Poisson, 2 treatments × 3 plates of 8")
def counts_on_plates(random):
    plate = np.arange(48) // 8
    y = random.poisson(6 * np.exp(0.3 * random.normal(size=6)[plate]))
    return any_pair(labelled((24, 24))[1] | {"plate": plate, "y": y}, family="poisson", random="plate")


@design("`--random`, binomial, 3 treatments × 3 plates of 20 seeds, a row each")
def seeds_on_plates(random):
    plate = np.arange(180) // 20
    y = random.random(180) < 1 / (1 + np.exp(-0.8 * random.normal(size=9)[plate]))
    return any_pair(labelled((60,) * 3)[1] | {"plate": plate, "y": y}, family="binomial", random="plate")


@design("`--random`, 4PL, 2 lines in each of 3 runs")
def curves_in_runs(random):
    g, run, dose = np.indices((2, 3, 14)).reshape(3, -1)
    x, shift = (
        10 ** (dose // 2 / 2 - 1),
        0.3 * random.normal(size=3)[run] + 0.2 * random.normal(size=(2, 3))[g, run],
    )
    y = 10 + (90 + 5 * random.normal(size=3)[run]) / (1 + x / (3 * np.exp(shift))) + random.normal(0, 3, 84)
    data = labelled((42, 42))[1] | {"run": run, "x": x, "y": y}
    fit = regfit.fit(data, "y", "x,g", curve="4pl", share="bottom,hill", compare="g", random="run")
    return {row.parameter: rejects(row) for row in fit.comparisons}


@design("`--relative`, 2 lines of unlike size that lose the same share, 6 rows each")
def per_cent_of_control(random):
    (g, data), dose = labelled((12, 12)), np.tile(np.repeat([0, 1], 6), 2)
    y = np.array([40, 20])[g] * np.where(dose, 0.7, 1) + random.normal(0, 3, 24)
    fit = regfit.fit(data | {"dose": dose, "y": y}, "y", compare="g|dose", relative="dose=0")
    return {
        "ratio": rejects(fit.comparisons[0]),
        "per cent": misses(fit.means[3].lower, fit.means[3].upper, 70),
    }


def any_window(random, years, rows):
    days = np.arange("2000-01-01", f"{2000 + years}-01-01", dtype="datetime64[D]")
    daily = {
        "date": days,
        "t": np.convolve(random.normal(size=len(days) + 19), 0.7 ** np.arange(20), "valid"),
    }
    year = np.arange(years).repeat(rows)
    data = {"year": 2000 + year, "y": random.normal(size=years)[year] + random.normal(size=len(year))}
    return {
        "any window": bool(regfit.select(data, "y", "windows(t,jan..mar)", join=daily).selection.selected)
    }


design("`windows()` of three months, 7 years of noise")(partial(any_window, years=7, rows=1))
design("`windows()`, 20 years of noise with 10 rows each")(partial(any_window, years=20, rows=10))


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
