"""Random effects against lme4 and nlme, on small and awkward simulated designs: is any likelihood worse?

`python -m benchmarks.agreement [COUNT]` tries that many designs of each kind.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import regfit

WORSE = 1e-3  # of a log-likelihood


def groups(random, least_rows):
    """Few groups of uneven size, with a second factor that crosses them or that they nest in."""
    count = int(random.choice([3, 4, 6, 12, 30]))
    g = np.repeat(range(count), random.integers(least_rows, least_rows + 8, count))
    h = random.integers(4, size=len(g)) if random.random() < 0.5 or count < 6 else g % 3
    return g, h, count


def effects(random, count, size):
    """Any SD may be zero, and the correlations ±1."""
    root = random.standard_normal((size, random.integers(1, size + 1)))
    root *= random.choice([0, 0.1, 0.5, 2], size)[:, None]
    return root @ random.standard_normal((root.shape[1], count))


def line(random):
    g, h, count = groups(random, 4)
    x = random.uniform(0, 5, len(g))
    level, slope = effects(random, count, 2)[:, g]
    y = level + (1 + slope) * x + effects(random, 4, 1)[0, h] + random.standard_normal(len(g))
    origin, unit = [(0, 1), (2000, 1), (0, 1e-6)][random.integers(3)]
    terms = ["x|g", "1|h"][: random.integers(1, 3)]
    return {"g": g, "h": h, "x": origin + unit * x, "y": y}, {"random": terms}


def counts(random):
    g, h, count = groups(random, 4)
    x = random.uniform(-1, 1, len(g))
    level, slope = effects(random, count, 2)[:, g] / 2
    linear = random.uniform(-0.5, 1.5) + level + (0.5 + slope) * x
    terms = [["1|g"], ["x|g"], ["1|g", "1|h"]][random.integers(3)]
    data, options = {"g": g, "h": h, "x": x, "n": random.choice([1, 10])}, {"scatter": "equal"}
    if random.random() < 0.5:
        return data | {"y": random.poisson(np.exp(linear))}, options | {"random": terms, "family": "poisson"}
    y = random.binomial(data["n"], 1 / (1 + np.exp(0.5 - linear)))
    return data | {"y": y}, options | {"random": terms, "family": "binomial", "trials": "n"}


def curves(random):
    count = int(random.choice([3, 4, 6, 12]))
    g, dose = np.indices((count, 16)).reshape(2, -1)
    x, (top, shift) = 10 ** (dose // 2 / 2 - 1), effects(random, count, 2)[:, g]
    y = (
        5
        + (95 + 4 * top) / (1 + x / (5 * np.exp(0.2 * shift)))
        + random.normal(0, random.choice([2, 8]), len(g))
    )
    return {"g": g, "x": x, "y": y}, {"random": [random.choice(["ec50|g", "top,ec50|g"])], "curve": "4pl"}


def main(count):
    print(
        "| Kind | Designs | regfit fails | Peer fails or warns | Peer is worse | regfit is worse | By at "
        "most |"
    )
    print("|---|---|---|---|---|---|---|")
    for simulate in (line, counts, curves):
        random, ours, calls = np.random.default_rng(0), [], []
        with tempfile.TemporaryDirectory() as folder:
            for i in range(count):
                data, options = simulate(random)
                pd.DataFrame(data).to_csv(path := Path(folder, f"{i}.csv"), index=False)
                kind = options.get("family") or options.get("curve") or "normal"
                calls.append(f"{path}\t{kind}\t{'+'.join(f'({term})' for term in options['random'])}\n")
                try:
                    ours.append(regfit.fit(path, "y", "x", **options).statistics.log_likelihood)
                except regfit.DataError as error:
                    print(f"{simulate.__name__} {i}: {error}", file=sys.stderr)
                    ours.append(np.nan)
            script = Path(__file__).parent / "peers" / "mixed.R"
            done = subprocess.run(
                ["Rscript", script], input="".join(calls), capture_output=True, text=True, check=True
            )
        theirs, complained = np.array([row.split() for row in done.stdout.splitlines()], float).T
        gaps = np.array(ours, float) - theirs
        for i in np.flatnonzero(gaps < -WORSE):
            print(f"{simulate.__name__} {i}: {gaps[i]:.3g} {calls[i].split()[1:]}", file=sys.stderr)
        counted = [np.isnan(ours).sum(), int(complained.sum()), (gaps > WORSE).sum(), (gaps < -WORSE).sum()]
        print(
            f"| {simulate.__name__} | {count} | {' | '.join(map(str, counted))} | {-np.nanmin(gaps):.1g} |",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 150)
