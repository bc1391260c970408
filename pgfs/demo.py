"""A made-up diagnosis to try pgfs on. Its illnesses, figures and prices are fiction."""

from pgfs.costs.costs import Costs
from pgfs.graphs import Network


def example_network() -> Network:
    """Build a small fictional network, in which a patient has one of three invented illnesses.

    Returns
    -------
    Network
        The target `illness`, and seven questions and tests.

    Examples
    --------
    >>> example_network().states("illness")
    ('chill', 'marsh fever', 'glass lung')
    """
    no_yes = ["no", "yes"]
    return Network.from_tables(
        {
            "marsh visit": (no_yes, [], [0.75, 0.25]),
            "illness": (
                ["chill", "marsh fever", "glass lung"],
                ["marsh visit"],
                [[0.80, 0.05, 0.15], [0.35, 0.58, 0.07]],
            ),
            "fever": (no_yes, ["illness"], [[0.88, 0.12], [0.05, 0.95], [0.45, 0.55]]),
            "cough": (["plain", "ringing"], ["illness"], [[0.95, 0.05], [0.92, 0.08], [0.15, 0.85]]),
            "rash": (no_yes, ["illness"], [[0.94, 0.06], [0.45, 0.55], [0.92, 0.08]]),
            "blood count": (
                ["normal", "raised"],
                ["illness", "fever"],
                [[[0.95, 0.05], [0.85, 0.15]], [[0.40, 0.60], [0.20, 0.80]], [[0.45, 0.55], [0.25, 0.75]]],
            ),
            "antigen test": (
                ["negative", "positive"],
                ["illness"],
                [[0.99, 0.01], [0.03, 0.97], [0.99, 0.01]],
            ),
            "chest scan": (["clear", "cloudy"], ["illness"], [[0.99, 0.01], [0.98, 0.02], [0.03, 0.97]]),
        }
    )


def example_costs() -> Costs:
    """Price the tests of `example_network`.

    Returns
    -------
    Costs
        A price for each test. The two blood tests share the fee for drawing blood.

    Examples
    --------
    >>> example_costs().total(["blood count"]), example_costs().total(["blood count", "antigen test"])
    (35.0, 75.0)
    """
    prices = {
        "marsh visit": 1,
        "fever": 2,
        "cough": 5,
        "rash": 12,
        "blood count": 25,
        "antigen test": 40,
        "chest scan": 120,
    }
    return Costs(prices, fees={"blood draw": (10, ["blood count", "antigen test"])})
