"""Check the files of data/raw against their description, and time read_table beside its peers.

Usage: python tests/benchmarks/read_tables.py SHARED_FOLDER
"""

import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from printing import heading, row
from pyarrow import csv
from scipy.io import arff
from sklearn.datasets import load_svmlight_file

import pgfs

# Shape, missing cells, and the size of the last column's largest class.
RAW = {
    "student-por.csv": ((649, 33), 0, None),
    "breast-cancer-wisconsin.data": ((699, 11), 16, 458),
    "vote.arff": ((435, 17), 392, 267),
    "Raisin_Dataset.xlsx": ((900, 8), 0, 450),
}
TABLES = [
    "tables/pima",
    "fairness/adult",
    "tables/magic",
    "tables/madelon",
    "wide/leukemia",
    "tables/mll_train",
]


def milliseconds(read, path):
    timer = timeit.Timer(partial(read, path), timer=process_time)
    first = timer.timeit(1)
    return 1000 * min([first, *timer.repeat(2 if first < 1 else 0, 1)])


def orders(n_rows=300_000):
    """A long table unlike the public ones: distinct IDs, dates, text with spaces, prices and gaps."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"order-{number}" for number in rng.permutation(n_rows)],
            "day": rng.choice(pd.date_range("2020-01-01", periods=1000).astype(str), n_rows),
            "town": rng.choice(["New York", "Zürich", "Nantes"], n_rows),
            "items": rng.poisson(3, n_rows),
            "price": rng.lognormal(3, 1, n_rows).round(2),
            "score": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows)),
        }
    )


def text_files(data):
    """A title, a frame, and how to write it."""
    frames = {Path(name).name: pd.read_csv(data / f"{name}.csv.gz") for name in TABLES}
    for title, frame in frames.items():
        yield title, frame, {}
    yield "adult, ten times the rows", pd.concat([frames["adult"]] * 10), {}
    yield "magic, ten times the rows", pd.concat([frames["magic"]] * 10), {}
    yield "orders, generated", orders(), {}
    copies = [frames["leukemia"].add_suffix(f"_{copy}") for copy in range(4)]
    yield "leukemia, four times the columns", pd.concat(copies, axis=1), {}
    yield "adult, quoted", frames["adult"], {"quoting": 2}
    yield "adult, gzipped", frames["adult"], {"compression": "gzip"}
    yield "magic, spaces", frames["magic"], {"sep": " "}
    yield "magic, decimal commas", frames["magic"], {"sep": ";", "decimal": ","}


def time_text(data, folder):
    heading("Table", "Rows", "Columns", "`read_table`", f"pandas {pd.__version__}", "pyarrow", "Times pandas")
    for title, frame, style in text_files(data):
        path = folder / ("table.csv.gz" if "compression" in style else "table.csv")
        frame.to_csv(path, index=False, **style)
        sep, decimal = style.get("sep", ","), style.get("decimal", ".")
        with_pandas = partial(
            pd.read_csv, sep=sep, decimal=decimal, keep_default_na=False, na_values=["", "?"]
        )

        def with_arrow(path, sep=sep, decimal=decimal):
            options = csv.ParseOptions(delimiter=sep), csv.ConvertOptions(decimal_point=decimal)
            return csv.read_csv(path, csv.ReadOptions(use_threads=False), *options).to_pandas(
                use_threads=False
            )

        ours, theirs = pgfs.read_table(path), with_pandas(path)
        assert ours.dtypes.equals(theirs.dtypes)
        assert ours.select_dtypes(exclude="number").equals(theirs.select_dtypes(exclude="number"))
        assert np.allclose(ours.select_dtypes("number"), theirs.select_dtypes("number"), equal_nan=True)
        times = [milliseconds(read, path) for read in (pgfs.read_table, with_pandas, with_arrow)]
        row(
            title,
            *(f"{count:,}" for count in frame.shape),
            *map("{:,.1f}".format, times),
            f"{times[0] / times[1]:.2f}",
        )


def time_others(data, folder):
    for name in ("fairness/adult", "tables/magic"):
        frame = pd.concat([pd.read_csv(data / f"{name}.csv.gz")] * 10, ignore_index=True)
        frame.to_parquet(folder / f"{Path(name).name}_x10.parquet")
    orders().to_parquet(folder / "orders.parquet")
    heading("File", "`read_table`", "Peer", "Its time", "Times the peer")
    for path, name, peer in [
        *((path, "pandas", pd.read_parquet) for path in sorted(folder.glob("*.parquet"))),
        (data / "raw/Raisin_Dataset.xlsx", "pandas with calamine", partial(pd.read_excel, engine="calamine")),
        (data / "raw/vote.arff", "SciPy", lambda path: pd.DataFrame(arff.loadarff(path)[0])),
        (data / "wide/dexter.svmlight.gz", "scikit-learn, which builds no frame", load_svmlight_file),
    ]:
        ours, theirs = milliseconds(pgfs.read_table, path), milliseconds(peer, path)
        row(f"`{path.name}`", f"{ours:,.1f}", name, f"{theirs:,.1f}", f"{ours / theirs:.2f}")


def main(data):
    for name, (shape, missing, largest) in RAW.items():
        frame = pgfs.read_table(data / "raw" / name)
        found = frame.shape, frame.isna().sum().sum(), largest and frame.iloc[:, -1].value_counts().max()
        assert found == (shape, missing, largest), (name, found)
    with tempfile.TemporaryDirectory() as folder:
        time_text(data, Path(folder))
        print()
        time_others(data, Path(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "data")
