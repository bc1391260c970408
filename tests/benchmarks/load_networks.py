"""Check pgfs's network files against pgmpy and pyAgrum, and time all three readers.

python tests/benchmarks/load_networks.py SHARED_FOLDER

It also checks the Netica reader against the beliefs that Netica saved in its files. The docs' table goes to
stdout, and every file's comparison to stderr.
"""

import argparse
import gzip
import logging
import os
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pgmpy
import pyagrum
from pgmpy import readwrite

from pgfs import InputError, Network, load_network, posterior

PGMPY_READERS = {
    ".bif": readwrite.BIFReader,
    ".xml": readwrite.XMLBIFReader,
    ".net": readwrite.NETReader,
    ".xdsl": readwrite.XDSLReader,
    ".uai": readwrite.UAIReader,
}
TABULATED = ["alarm.bif", "hepar2.bif", "andes.bif", "pathfinder.bif", "munin.bif"]
TOLERANCE = 1e-6  # pyAgrum reads some formats in single precision


def read_with_pgmpy(path):
    return PGMPY_READERS[path.suffix](str(path)).get_model()


def read_with_pyagrum(path):
    if path.suffix == ".xml":
        path = path.with_suffix(".bifxml")
        path.write_bytes(path.with_suffix(".xml").read_bytes())
    return pyagrum.loadBN(str(path))


def from_pyagrum(model):
    tables = {}
    for node in sorted(model.nodes()):
        variable, table = model.variable(node), model.cpt(node)
        tables[variable.name()] = (variable.labels(), table.names[:0:-1], table.toarray())
    return Network.from_tables(tables)


PEERS = {"pgmpy": (read_with_pgmpy, Network.from_pgmpy), "pyAgrum": (read_with_pyagrum, from_pyagrum)}


def timed(job, *arguments):
    """The least CPU seconds of up to five runs, stopping once two seconds are spent, and the result."""
    seconds = []
    while len(seconds) < 5 and sum(seconds) < 2:
        start = time.process_time()
        result = job(*arguments)
        seconds.append(time.process_time() - start)
    return min(seconds), result


def verdict(ours, theirs):
    """Whether two networks agree. Peers rename variables, which are then matched by position."""
    if len(ours.variables) != len(theirs.variables):
        return "loses nodes"
    renamed = set(ours.variables) != set(theirs.variables)
    name = dict(zip(ours.variables, theirs.variables if renamed else ours.variables, strict=True))
    for variable in ours.variables:
        parents, their_parents = [name[p] for p in ours.parents(variable)], theirs.parents(name[variable])
        if set(parents) != set(their_parents):
            return "other arcs"
        table = theirs.table(name[variable]).transpose(*map(their_parents.index, parents), len(parents))
        if (
            table.shape != ours.table(variable).shape
            or np.abs(table - ours.table(variable)).max() > TOLERANCE
        ):
            return "other tables"
    return "same"


def milliseconds(seconds):
    return f"{seconds * 1000:,.{int(seconds < 0.01)}f}"


def compare(path, network):
    """A table's row: our time, then each peer's, with a remark unless it read this very network."""
    cells = [f"`{path.name}`", f"{len(network.variables):,}", milliseconds(timed(load_network, path)[0])]
    for read, convert in PEERS.values():
        try:
            seconds, model = timed(read, path)
            cells.append(
                f"{milliseconds(seconds)}, {verdict(network, convert(model))}".removesuffix(", same")
            )
        except Exception as error:  # a peer may fail in any way
            cells.append(f"fails: {type(error).__name__}")
    print(row := f"| {' | '.join(cells)} |", file=sys.stderr, flush=True)
    return row


def check_netica(path):
    """Compare our posteriors with the `belief` of each node, given the file's `evidence`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            network = load_network(path)
    except InputError as error:
        print(f"| {path.name} | refused: {error} |", file=sys.stderr)
        return
    nodes = dict(re.findall(r"(?ms)^node (\w+) \{(.*?)^\t\};", path.read_text("latin-1")))
    findings, errors = {}, []
    for name in network.variables:
        if state := re.search(r"evidence = (#?)(\w+);", nodes[name]):
            findings[name] = network.states(name)[int(state[2])] if state[1] else state[2]
    for name in network.variables:
        if name not in findings and (belief := re.search(r"belief = \((.*?)\);", nodes[name])):
            errors.append(
                np.abs(posterior(network, name, findings) - np.array(belief[1].split(","), float)).max()
            )
    assert max(errors) < 1e-5, f"{path.name} differs from Netica's beliefs by {max(errors)}"
    print(f"| {path.name} | {len(errors)} of Netica's beliefs within {max(errors):.1e} |", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path, help="a folder with network files in data/networks")
    parser.add_argument("--rewrite", default="alarm.bif.gz", help="the file to save again in every format")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    pyagrum.setNumberOfThreads(1)
    rows, table = {}, os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # pyAgrum's compiled code prints its complaints to standard output
    for source in sorted((arguments.shared / "data" / "decisions").glob("*.dne")):
        check_netica(source)
    with tempfile.TemporaryDirectory() as scratch:
        for source in sorted((arguments.shared / "data" / "networks").iterdir()):
            try:
                network = load_network(source)
            except InputError as error:
                print(f"| {source.name} | refused: {error} |", file=sys.stderr)
                continue
            plain = Path(scratch, source.name.removesuffix(".gz"))  # the peers read no gzip
            plain.write_bytes(
                gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
            )
            rows[plain.name] = compare(plain, network)
            for suffix in [*PGMPY_READERS, ".dne"]:
                saved = Path(scratch, f"saved-by-pgfs{suffix}")
                network.save(saved)
                assert load_network(saved) == network, f"{source.name} changed when saved as {suffix}"
                if source.name == arguments.rewrite and suffix in PGMPY_READERS:
                    compare(saved, network)
    heading = f"| File | Variables | pgfs | pgmpy {pgmpy.__version__} | pyAgrum {pyagrum.__version__} |"
    print(heading, "|---|---|---|---|---|", *(rows[name] for name in TABULATED), sep="\n", file=table)


if __name__ == "__main__":
    main()
