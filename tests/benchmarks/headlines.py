"""Write the README's headline figures from the tables in docs/benchmarks. figures.py ends by calling this.

Usage: python tests/benchmarks/headlines.py
"""

import re
from pathlib import Path
from statistics import fmean, geometric_mean

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(<!-- figures: (.+?) -->\n)(.*?)(<!-- /figures -->)", re.DOTALL)


def table(page, command):
    """The rows of the first table that a command printed, but for its means, each by its column titles."""
    text = (ROOT / "docs" / "benchmarks" / page).read_text(encoding="utf-8")
    printed = next(block[3] for block in BLOCK.finditer(text) if block[2] == command)
    lines = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in printed.split("\n\n")[0].splitlines()
    ]
    return [dict(zip(lines[0], cells, strict=True)) for cells in lines[2:] if not cells[0].startswith("Mean")]


def numbers(rows, title):
    return [float(re.search(r"[-+]?[\d,.]+", row[title])[0].replace(",", "")) for row in rows]


def leads(tuned, unseen, work, unit, saved):
    """How far ahead of the peers a learning benchmark puts pgfs, and then its run on unseen tables."""
    for command, title in (tuned, work), (unseen, "The same on {} that nothing was tuned on"):
        if rows := table("learning.md", command):
            lead, saving = numbers(rows, "Lead"), geometric_mean(numbers(rows, "Saving"))
            ahead = f"{abs(fmean(lead)):.1f}{unit} {'above' if fmean(lead) > 0 else 'below'} the best peer"
            behind = sum(each < 0 for each in lead) or "none"
            yield title.format(len(rows)), f"{ahead}, or {saving:.1f} times {saved}; behind on {behind}"


def headlines():
    """The work, with a link to its page, and what was measured."""
    work = "[Quality at each budget](learning.md), on {} jobs with priced panels"
    yield from leads("learn_jobs.py", "learn_jobs.py unseen", work, "%", "less money")
    work = "[Accuracy at 1 to 12 features](learning.md), on {} tables"
    yield from leads("learn_frontier.py", "learn_other_tables.py unseen", work, " points", "fewer features")

    rows = table("acquisition.md", "acquire.py")
    ours, theirs = numbers(rows, "`acquire`, a step"), numbers(rows, "pyAgrum, a step")
    faster = geometric_mean(1000 * ms / us for ms, us in zip(theirs, ours, strict=True))
    yield (
        f"[Choosing the next test](acquisition.md), on {len(rows)} networks",
        f"{min(ours):.0f} to {max(ours):.0f} µs, about {round(faster, -1):.0f} times faster than pyAgrum",
    )

    rows = table("fairness.md", "fairness_planted.py proxies")
    counts = [re.match(r"(\d+) of ([\d,]+)", row["Proxies admitted"]).groups() for row in rows]
    admitted, planted = (
        sum(int(count.replace(",", "")) for count in own) for own in zip(*counts, strict=True)
    )
    kept = {row["Two groups"]: row["Clear or repaired"] for row in rows if row["Rows"] == "5,000"}
    yield (
        "[Planted proxies](fairness.md) that an audit admits",
        f"{admitted} of {planted:,}. With 5,000 rows it keeps {kept['Equal']} of safe features for equal "
        f"groups, and {kept['15% minority']} with a 15% minority, as they are or in bands",
    )

    rows = table("selection.md", "select_filters.py information")
    cells = " ".join(row[title] for row in rows for title in ("mRMR", "JMI", "CMIM"))
    least = min(map(float, re.findall(r"\(([\d.]+)\u00d7\)", cells)))
    yield "[mRMR, JMI and CMIM](selection.md)", f"At least {least:g} times as fast as praznik and fast-select"


def readme():
    """The README, with today's headlines."""
    rows = "".join(f"| {work} | {measured} |\n" for work, measured in headlines())
    rows = "| Work | Measured |\n|---|---|\n" + rows.replace("](", "](docs/benchmarks/")
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    return BLOCK.sub(lambda block: block[1] + rows + block[4], text)


def main():
    (ROOT / "README.md").write_text(readme(), encoding="utf-8")


if __name__ == "__main__":
    main()
