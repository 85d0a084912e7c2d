"""python peers.py TASK FILE. Prints one number that regfit's answer is checked against."""

import sys


def polars_lstsq(path):
    import numpy as np
    import polars as pl

    data = pl.read_csv(path)
    x = data.drop("y").with_columns(one=pl.lit(1.0)).to_numpy()
    return np.linalg.lstsq(x, data["y"].to_numpy())[0][0]


def polars_join(path):
    import numpy as np
    import polars as pl

    data = pl.read_csv(path).join(pl.read_csv(f"{path}.second"), on="plot")
    x = data.select("x1", "x2", "x3", one=pl.lit(1.0)).to_numpy()
    return np.linalg.lstsq(x, data["y"].to_numpy())[0][0]


def polars_windows(path):
    """No checks at all: the best R² of all windows from November to April, by running sums."""
    import numpy as np
    import polars as pl

    main, daily = pl.read_csv(path), pl.read_csv(f"{path}.second", try_parse_dates=True)
    days, years = daily["date"].to_numpy(), main["year"].to_numpy()
    usual = np.arange("2001-11-01", "2002-05-01", dtype="datetime64[D]")
    months = usual.astype("datetime64[M]")
    dates = (months + (years[:, None] - 2002).astype("timedelta64[Y]")).astype("datetime64[D]") + (
        usual - months
    )
    places, sums = (dates - days[0]).astype(int), np.append(0, daily["t"].to_numpy().cumsum())
    first, last = (places[:, each] for each in np.triu_indices(len(usual)))
    x = (sums[last + 1] - sums[first]) / (last - first + 1)
    x, y = x - x.mean(axis=0), main["y"].to_numpy() - main["y"].mean()
    return ((y @ x) ** 2 / ((x * x).sum(axis=0) * (y @ y))).max()


def arrow_chunks(path):
    """No checks at all: pyarrow's CSV reader on every core, and a cross-product."""
    import os
    from concurrent.futures import ThreadPoolExecutor

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    def product(chunk):
        reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=len(chunk) + 1)
        types = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float64()))
        (batch,) = csv.read_csv(pa.py_buffer(chunk), reading, convert_options=types).to_batches()
        columns = np.array([*map(np.from_dlpack, batch.columns), np.ones(len(batch))])
        return columns @ columns.T

    with open(path, "rb") as file, ThreadPoolExecutor(cores := os.cpu_count()) as pool:
        names, running, gram = file.readline().decode().strip().split(","), [], 0
        while chunk := file.read(1 << 22):
            running.append(pool.submit(product, chunk + file.readline()))
            if len(running) > cores + 1:
                gram += running.pop(0).result()
        gram += sum(each.result() for each in running)
    return np.linalg.solve(gram[1:, 1:], gram[1:, 0])[0]


def statsmodels_ols(path):
    import pandas as pd
    import statsmodels.api as sm

    data = pd.read_csv(path)
    return sm.OLS(data["y"], sm.add_constant(data.drop(columns="y"))).fit().params["x1"]


def sklearn_lasso(path):
    import pandas as pd
    from sklearn.linear_model import LassoCV

    data = pd.read_csv(path)
    x = data.drop(columns="y")
    return LassoCV(cv=10).fit((x - x.mean()) / x.std(ddof=0), data["y"]).mse_path_.mean(axis=1).min()


def scipy_curves(path):
    import numpy as np
    import pandas as pd
    from scipy.optimize import curve_fit

    def curve(x, bottom, top, ec50, hill):
        return bottom + (top - bottom) / (1 + (x / ec50) ** hill)

    data = pd.read_csv(path)
    groups = zip(*(data[name].to_numpy().reshape(data.g.nunique(), -1) for name in ("x1", "y")), strict=True)
    with np.errstate(all="ignore"):
        fits = [curve_fit(curve, x, y, (y.min(), y.max(), 3, 1), maxfev=10_000)[0] for x, y in groups]
    return fits[0][2]


if __name__ == "__main__":
    print(globals()[sys.argv[1]](sys.argv[2]))
