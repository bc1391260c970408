"""How large an offline questionnaire is, and how often it decides held-out rows as Python does.

Usage: python tests/benchmarks/questionnaires.py SHARED_FOLDER
"""

import sys
import time
from pathlib import Path

from printing import heading, row
from sklearn.model_selection import train_test_split

import pgfs

TABLES = ["german", "heart_cleveland", "pima", "spambase", "magic"]


def main(tables):
    heading("Table", "Export (CPU s)", "Size (MB)", "`coverage`", "`agreement`", "`agreement_with_skips`")
    for name in TABLES:
        table = pgfs.read_table(tables / f"{name}.csv.gz")
        training, test = train_test_split(table, test_size=0.3, random_state=0)
        model = pgfs.AcquisitionClassifier(mean_budget=3).fit(training.iloc[:, :-1], training.iloc[:, -1])
        start = time.process_time()
        page, seconds = pgfs.questionnaire(model, X=test), time.process_time() - start
        shares = page.coverage, page.agreement, page.agreement_with_skips
        row(name, f"{seconds:.1f}", f"{len(page.to_html()) / 1e6:.1f}", *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "data/tables")
