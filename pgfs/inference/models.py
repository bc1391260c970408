"""Which kind of belief serves a network."""

from collections.abc import Sequence

from pgfs._utils.arrays import Integers
from pgfs.errors import TooLargeError
from pgfs.graphs import Network
from pgfs.inference.belief import BeliefModel
from pgfs.inference.cliques import pass_cells
from pgfs.inference.noisy_or import ALWAYS_EXACT_DISEASES, TREE_LINKS, Links, find_links
from pgfs.inference.noisy_or_belief import NoisyOrModel
from pgfs.inference.plan import plan_inference
from pgfs.inference.tree_belief import TreeModel

_FEW_ROOTS = 10
_LIGHT_STEP = 2e6
"""The cells that a step may visit before the noisy-OR belief is the quicker."""


def belief_model(
    network: Network,
    groups: Sequence[Sequence[str]],
    features: Sequence[str],
    memory_limit: float,
    negligible: float = 0.0,
    members: Integers | None = None,
) -> BeliefModel:
    """A junction tree, which scores exactly and can be searched, unless it is slow and noisy-OR applies."""
    roots = {name for name in network.variables if not network.parents(name)}
    is_learned = members is not None or (negligible > 0 and not network.noisy_variables)
    if len(roots) > _FEW_ROOTS and not is_learned and all(roots.issuperset(group) for group in groups):
        names = [*dict.fromkeys([*features, *network.variables])]
        links = find_links(network, names)
        if links is not None and _tree_is_too_slow(network, links, groups, features, memory_limit):
            return NoisyOrModel(network, links, names, groups, len(features))
    return TreeModel(network, groups, features, memory_limit, negligible, members)


def _tree_is_too_slow(
    network: Network,
    links: Links,
    groups: Sequence[Sequence[str]],
    features: Sequence[str],
    memory_limit: float,
) -> bool:
    if network.noisy_variables and len(links.diseases) > TREE_LINKS:
        return True
    try:
        plan = plan_inference(network, groups, features, memory_limit)
    except TooLargeError:
        return True
    # Plain tables that fit are never given a posterior that could be approximate.
    may_switch = bool(network.noisy_variables) or len(links.log_odds) <= ALWAYS_EXACT_DISEASES
    return may_switch and pass_cells(plan.full_tree, plan.sizes) * len(groups) > _LIGHT_STEP
