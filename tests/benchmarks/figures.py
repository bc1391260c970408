"""Rerun the benchmarks, and rewrite the figures in docs/benchmarks and the README.

python tests/benchmarks/figures.py SHARED_FOLDER [PAGE_OR_SCRIPT ...]

Whatever stands between `<!-- figures: script.py arguments -->` and `<!-- /figures -->` in a page is replaced
by what that script prints. Name pages or scripts to run only those.
"""

import os
import subprocess
import sys
from pathlib import Path

import headlines
from headlines import BLOCK

HERE = Path(__file__).parent
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def rewrite(page, command, shared):
    script, *arguments = command.split()
    print(f"{page.name}: {command}", file=sys.stderr, flush=True)
    call = [sys.executable, HERE / script, shared, *arguments]
    printed = subprocess.run(
        call, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | ONE_THREAD
    ).stdout

    def filled(block):
        return f"{block[1]}{printed.strip()}\n{block[4]}" if block[2] == command else block[0]

    page.write_text(BLOCK.sub(filled, page.read_text(encoding="utf-8")), encoding="utf-8")


def main(shared, *wanted):
    for page in sorted((HERE.parents[1] / "docs" / "benchmarks").glob("*.md")):
        for _, command, _, _ in BLOCK.findall(page.read_text(encoding="utf-8")):
            if not wanted or {page.name, command.split()[0], command} & set(wanted):
                rewrite(page, command, shared)
    headlines.main()


if __name__ == "__main__":
    main(*sys.argv[1:])
