"""The small network that the format tests spell in many ways."""

import tempfile
from pathlib import Path

from pgfs.graphs import Network, load_network

SUFFIXES = ["bif", "xml", "net", "xdsl", "dne", "uai"]

# The parents differ in size and no two rows are equal, so that any wrong order shows.
CLINIC = Network.from_tables(
    {
        "flu": (["no", "yes"], [], [0.9, 0.1]),
        "age": (["young", "adult", "old"], [], [0.2, 0.5, 0.3]),
        "fever": (
            ["low", "high"],
            ["flu", "age"],
            [[[0.9, 0.1], [0.8, 0.2], [0.7, 0.3]], [[0.4, 0.6], [0.25, 0.75], [0.15, 0.85]]],
        ),
    }
)

# One decision that sees the fever and changes the outcome, and two utilities.
DIAGRAM = Network.from_tables(
    {
        **CLINIC.to_tables(),
        "care": (["wait", "treat"], ["fever"], None),
        "cured": (["no", "yes"], ["flu", "care"], [[[0.01, 0.99], [0.05, 0.95]], [[0.6, 0.4], [0.2, 0.8]]]),
    },
    decision="care",
    utilities={"health": (["cured", "age"], [[-90, -60, -30], [0, 1, 2]]), "bill": (["care"], [0, -4.5])},
)


def text_of(network, suffix):
    with tempfile.TemporaryDirectory() as folder:
        network.save(path := Path(folder, f"network.{suffix}"))
        return path.read_bytes().decode()


def network_of(text, suffix):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"network.{suffix}")).write_bytes(text.encode())
        return load_network(path)


def changed(text, old, new):
    """`str.replace`, which fails if there is nothing to replace."""
    assert old in text
    return text.replace(old, new)
