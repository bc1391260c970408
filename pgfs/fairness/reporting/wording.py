"""What a report says in words about its own worth."""

import math
from collections.abc import Iterator

from pgfs._utils.names import listing
from pgfs.fairness.evidence.attribute import Attribute
from pgfs.fairness.evidence.conditioning import unmodelled_share
from pgfs.fairness.evidence.scores import upper_bound
from pgfs.fairness.options import Options

_NUMERIC_DEGREES = 5

FROM_DATA = (
    "“Clear” means that, among rows alike in the admissible columns, the feature was shown to tell less "
    "than the tolerance about the groups, and that it also passed in pairs and with the other clear "
    "features.",
    "It does not prove independence. The bounds are approximate, and cover the dependence that these checks "
    "can express: a noisy pattern in many features at once can be missed, above all in a wide table, and so "
    "can a faint one in the exact values of two numbers.",
    "It assumes independent rows, like those the model will meet, and that no effect is hidden by another "
    "that cancels it exactly.",
    "“Undecided” is not a pass, and those features are not selected. “Leak” shows dependence, which a "
    "common cause can produce as well as a direct effect.",
)
FROM_GRAPH = (
    "By the graph, “clear” means that the sensitive attribute acts on the feature through the admissible "
    "features or not at all. That is only as true as the graph: one missing edge can hide a proxy.",
)
ALWAYS = (
    "It does not prove that a model is fair or lawful. Whatever the admissible features carry, and any bias "
    "in the labels, still reaches the decisions. Calling a feature admissible is a judgement, not a finding.",
)


def cautions(attribute: Attribute, options: Options) -> Iterator[str]:
    """What kept this audit from clearing features, and what it did not bound."""
    if attribute.obstacle:
        yield f"Nothing can be cleared: {attribute.obstacle}."
    checks = zip(attribute.checks, attribute.limits, strict=True)
    short = [
        check.group
        for check, limit in checks
        if check.in_full
        and upper_bound(0, _NUMERIC_DEGREES * len(check.contrasts), options.confidence) >= limit
    ]
    if attribute.checks[0].group in short:
        yield f"{attribute.n_rows:,} rows are too few to clear even a safe numeric feature."
    shares = attribute.table()["share"]
    if rare := [group for group in short if group != attribute.checks[0].group]:
        enough = math.floor(1000 * shares.reindex(rare).fillna(0).max() + 1) / 1000
        yield (
            f"There are too few rows of {listing(rare)} to clear a numeric feature for them. Gather more, "
            f"merge groups, or set min_group_share={enough} to go on without that assurance."
        )
    if len(shares) > 2 and len(tiny := shares.index[shares < options.min_group_share]):
        yield (
            f"For groups with under {options.min_group_share:.1%} of the rows, “clear” means only that no "
            f"difference was seen, and that the tolerance for all groups is met: {listing(tiny)}."
        )
    for column in attribute.given.columns:
        if (share := unmodelled_share(column)) > 0.05:
            yield (
                f"{share:.0%} of the rows have a level of {column.name!r} too rare to compare within. They "
                "were pooled, so a feature that merely follows that column may be called a leak."
            )
