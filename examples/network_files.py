"""Build a network, save it in every format, and see what a damaged file does."""

import tempfile
from pathlib import Path

from pgfs import InputError, Network, load_network

network = Network.from_tables(
    {
        "flu": (["no", "yes"], [], [0.9, 0.1]),
        "temperature (°C)": (["<37.5", ">=37.5"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    },
    info={"temperature (°C)": {"price": 1, "edges": [30, 37.5, 45], "title": "Body temperature"}},
)
print(network)
print(network.sample(5, random_state=0), end="\n\n")

with tempfile.TemporaryDirectory() as folder:
    for name in ["flu.bif", "flu.xml", "flu.net", "flu.xdsl", "flu.dne", "flu.uai", "flu.bif.gz"]:
        path = Path(folder, name)
        network.save(path)
        print(f"{name:<11} equal: {load_network(path) == network}, lost: {network.lost_in(name)}")

    damaged = Path(folder, "flu.bif")
    damaged.write_bytes(damaged.read_bytes().replace(b"(yes) 0.2, 0.8;", b""))
    try:
        load_network(damaged)
    except InputError as error:
        print(f"\n{error}")
