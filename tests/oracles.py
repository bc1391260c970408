"""Small networks, and slow, obvious answers about them."""

from functools import cache

import numpy as np
import pandas as pd

import pgfs


def asia():
    """The chest clinic of Lauritzen and Spiegelhalter (1988)."""

    def yes(chances):
        return np.stack([np.array(chances), 1 - np.array(chances)], axis=-1)

    tables = {
        "asia": ([], 0.01),
        "tub": (["asia"], [0.05, 0.01]),
        "smoke": ([], 0.5),
        "lung": (["smoke"], [0.1, 0.01]),
        "bronc": (["smoke"], [0.6, 0.3]),
        "either": (["lung", "tub"], [[1, 1], [1, 0]]),
        "xray": (["either"], [0.98, 0.05]),
        "dysp": (["bronc", "either"], [[0.9, 0.8], [0.7, 0.1]]),
    }
    return pgfs.Network.from_tables(
        {name: (["yes", "no"], parents, yes(p)) for name, (parents, p) in tables.items()}
    )


def random_network(seed, size=8, zeros=0.15, fewest_states=1):
    """Up to three parents and states a variable, with some impossible cells and unconnected parts."""
    rng, tables = np.random.default_rng(seed), {}
    for index in range(size):
        parents = rng.permutation(list(tables))[: rng.integers(4)].tolist()
        states = max(rng.choice([1, 2, 3], p=[0.08, 0.56, 0.36]), fewest_states)
        table = rng.dirichlet(np.full(states, 0.7), [len(tables[parent][0]) for parent in parents])
        table[(rng.random(table.shape) < zeros) & (table < table.max(-1, keepdims=True))] = 0
        tables[f"v{index}"] = (
            [f"s{k}" for k in range(states)],
            parents,
            table / table.sum(-1, keepdims=True),
        )
    return pgfs.Network.from_tables(tables)


def naive_bayes(prior, accuracies):
    """A binary class y, and for each {name: accuracy} a noisy copy of it."""
    tests = {name: (["0", "1"], ["y"], [[p, 1 - p], [1 - p, p]]) for name, p in accuracies.items()}
    return pgfs.Network.from_tables({"y": (["0", "1"], [], [1 - prior, prior]), **tests})


def parity_network(seed=0, weak_tests=3):
    """`a` and `b` tell much about y together and nothing alone; the tests w0, w1... tell a little."""
    rng = np.random.default_rng(seed)
    noise, prior = rng.uniform(0.01, 0.1), rng.uniform(0.3, 0.7)
    same, other = [1 - noise, noise], [noise, 1 - noise]
    tables = naive_bayes(prior, {f"w{k}": rng.uniform(0.55, 0.8) for k in range(weak_tests)}).to_tables()
    tables["a"] = (["0", "1"], [], [0.5, 0.5])
    tables["b"] = (["0", "1"], ["y", "a"], [[same, other], [other, same]])
    return pgfs.Network.from_tables(tables)


def joint(network, names, evidence=None):
    """P(names, evidence), by multiplying every table. Evidence is by position of state."""
    axis = network.names.exact
    operands = []
    for name in network.variables:
        operands += [network.table(name), [axis[member] for member in (*network.parents(name), name)]]
    for name, state in (evidence or {}).items():
        operands += [np.arange(len(network.states(name))) == state, [axis[name]]]
    return np.einsum(*operands, [axis[name] for name in names], optimize=len(axis) > 12 and ("greedy", 10**8))


def mutual_information(table):
    table = table / table.sum()
    independent = table.sum(1, keepdims=True) * table.sum(0, keepdims=True)
    return float(np.sum(table[table > 0] * np.log(table[table > 0] / independent[table > 0])))


def least_loss(network, target, costs, loss, budget=np.inf):
    """The least expected bill plus `loss[truth, decision]` of any policy, by trying them all."""
    costs = pgfs.Costs.of(costs)
    names = list(costs.features)
    table = joint(network, [*names, *([target] if isinstance(target, str) else target)])
    table = table.reshape(*table.shape[: len(names)], -1)

    @cache
    def value(history):
        masses = table[tuple(slice(None) if state is None else state for state in history)]
        masses = masses.reshape(-1, table.shape[-1]).sum(0)
        bought = [name for name, state in zip(names, history, strict=True) if state is not None]
        options = [masses.sum() * costs.total(bought) + (masses @ loss).min()]
        for index, name in enumerate(names):
            allowed = (
                set(costs.requires.get(name, ())) <= set(bought) and costs.total([*bought, name]) <= budget
            )
            if history[index] is None and allowed:
                states = range(table.shape[index])
                options.append(
                    sum(value((*history[:index], state, *history[index + 1 :])) for state in states)
                )
        return min(options)

    return value((None,) * len(names))


def every_case(network, features, targets):
    """A frame of all possible cases, and P(case, combination of targets)."""
    table = joint(network, [*features, *targets])
    index = pd.MultiIndex.from_product([network.states(name) for name in features], names=features)
    masses = table.reshape(len(index), -1)
    possible = masses.sum(1) > 0
    return index.to_frame(index=False)[possible], masses[possible]


def expected_loss(acquirer, loss):
    """A policy's exact expected bill plus `loss[truth, decision]`."""
    target = acquirer.problem.target
    frame, masses = every_case(acquirer.network, list(acquirer.features), target.names)
    batch = acquirer.acquire_many(frame)
    decided = np.ravel_multi_index(tuple(batch.states.T), target.sizes)
    return float(masses.sum(1) @ batch.costs + (masses * loss[:, decided].T).sum())


def zero_one(error_cost, states=2):
    return error_cost * (1 - np.eye(states))


def random_diagram(seed):
    """Seven variables, one seen free and three for sale, and a decision that affects two more."""
    rng, tables = np.random.default_rng(seed), random_network(seed, 7, fewest_states=2).to_tables()
    tables["act"] = (["a0", "a1", "a2"], ["v0"], None)

    def shape(names):
        return [len(tables[name][0]) for name in names]

    for name, parents in {"later0": ["act", "v5"], "later1": ["v6", "later0"]}.items():
        tables[name] = (["s0", "s1"], parents, rng.dirichlet([1, 1], shape(parents)))
    scopes = [["later1", "v4"], ["act", f"v{rng.integers(7)}"], ["act"], ["v3", "later0", "act"]]
    utilities = {f"u{k}": (scope, rng.normal(0, 100, shape(scope))) for k, scope in enumerate(scopes)}
    info = {name: {"price": rng.uniform(0.1, 5)} for name in ("v1", "v2", "v4")}
    return pgfs.Network.from_tables(tables, decision="act", utilities=utilities, info=info)


def best_utility(network):
    """The greatest expected utility, net of prices, of any policy on a diagram, by trying them all."""
    prices = dict.fromkeys(network.known_at_decision, 0) | network.prices

    @cache
    def value(seen):
        evidence, worth = dict(seen), []
        for action in range(n_actions := len(network.states(network.decision))):
            given = evidence | {network.decision: action}
            parts = [
                (joint(network, scope, given) * table).sum() for scope, table in network.utilities.values()
            ]
            worth.append(n_actions * sum(parts))
        for name in prices.keys() - evidence.keys():
            onward = sum(value(seen | {(name, state)}) for state in range(len(network.states(name))))
            worth.append(onward - prices[name] * joint(network, [], evidence))
        return max(worth)

    return value(frozenset())
