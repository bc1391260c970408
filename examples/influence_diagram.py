"""Decide whether to drill for oil, buying only the surveys that are worth their price."""

import tempfile
from pathlib import Path

import pgfs

diagram = pgfs.Network.from_tables(
    {
        "oil": (["dry", "wet", "soaking"], [], [0.5, 0.3, 0.2]),
        "seismic": (
            ["diffuse", "open", "closed"],
            ["oil"],
            [[0.6, 0.3, 0.1], [0.3, 0.4, 0.3], [0.1, 0.4, 0.5]],
        ),
        "core": (["barren", "stained"], ["oil"], [[0.9, 0.1], [0.2, 0.8], [0.05, 0.95]]),
        "drill": (["no", "yes"], [], None),
        # The decision changes this outcome, so it cannot be observed beforehand.
        "blowout": (["no", "yes"], ["drill", "oil"], [[[1, 0]] * 3, [[1, 0], [0.99, 0.01], [0.95, 0.05]]]),
    },
    decision="drill",
    utilities={
        "profit": (["drill", "oil"], [[0, 0, 0], [-70, 50, 200]]),
        "damage": (["blowout"], [0, -300]),
    },
    info={"seismic": {"role": "observation", "price": 2}, "core": {"role": "observation", "price": 15}},
)

# GeNIe, Netica and Hugin files hold all of that.
with tempfile.TemporaryDirectory() as folder:
    diagram.save(path := Path(folder, "oil.xdsl"))
    acquirer = pgfs.Acquirer(pgfs.load_network(path))

for site in [{"seismic": "closed", "core": "stained"}, {"seismic": "diffuse", "core": "barren"}]:
    print(acquirer.acquire(site), end="\n\n")
