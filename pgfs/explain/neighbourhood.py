"""The part of a policy's network that lies nearest its target."""

import pandas as pd

from pgfs._utils.options import whole_number
from pgfs.explain.analysis import Analysis
from pgfs.explain.study import Study
from pgfs.render import graph_plots


def neighbourhood(study: Study, max_variables: int) -> Analysis:
    whole_number(max_variables, "max_variables")
    network, costs, bought = study.acquirer.network, study.acquirer.costs, study.bought.mean()
    nearest = list(study.target.names)
    found = set(nearest)
    for name in nearest:  # it grows as it is walked
        beside = {*network.parents(name), *network.children(name)} - found
        nearest += sorted(beside, key=lambda other: (-bought.get(other, 0), other))
        found |= beside
    shown = [*nearest, *(name for name in network.variables if name not in found)][:max_variables]
    rows = [
        {
            "role": "target" if name in study.target.names else "feature" if name in bought else "other",
            "parents": network.parents(name),
            "states": len(network.states(name)),
            "price": costs.total([name]) if name in bought else float("nan"),
            "bought": bought.get(name, float("nan")),
        }
        for name in shown
    ]
    part = f" These are the {len(shown)} of {len(network.variables):,} variables nearest the target."
    return Analysis(
        "The network",
        "The target is green. What can be bought is blue, with its price as a first purchase and the share "
        f"of cases that buy it.{part if len(shown) < len(network.variables) else ''}",
        pd.DataFrame(rows, pd.Index(shown, name="variable")),
        graph_plots.plot_policy_network,
    )
