"""Microsoft's DSC, as bnlearn writes it. It is BIF with other punctuation, and rows keyed by position.

node fever { type : discrete [ 2 ] = { "no", "yes" }; }
probability ( fever | flu ) { (0) : 0.95, 0.05; (1) : 0.2, 0.8; }
"""

from dataclasses import replace
from functools import partial

from pgfs._utils.arrays import Floats
from pgfs.io.networks import bif
from pgfs.io.networks.draft import Draft
from pgfs.io.networks.nodes import Contents, NodeFamily
from pgfs.io.networks.syntax import C_COMMENT, QUOTED, Scanner, requote, unquote

DIALECT = bif.DIALECT


def read(data: bytes) -> Contents:
    """The contents of a DSC file."""
    scanner, draft = Scanner(data, "/", C_COMMENT), Draft()
    scanner.take(rf"(?i:belief\s++network)\s*+{QUOTED}")
    while not scanner.at_end:
        line = scanner.line
        keyword = scanner.expect(r"(node|probability)\b", "node or probability")[1]
        heading = scanner.until("{", f"the heading of a {keyword} block").strip()
        if keyword == "node":
            _read_node(scanner, draft, bif.one_name(heading, line), line)
        else:
            variable, *parents = bif.read_family(heading, draft, line)
            entries = [(at, entry.replace(":", " ", 1)) for at, entry in bif.read_entries(scanner, variable)]
            draft.define(variable, parents, line, partial(_table, entries=entries, line=line))
    return draft.finish(scanner.line)


def repair(data: bytes) -> bytes:
    """Escape the quotes and backslashes that bnlearn leaves as they are in states."""
    return requote(data, r'(  type : discrete \[ \d++ \] = \{ ")(.*)(" \};)', '", "')


def _read_node(scanner: Scanner, draft: Draft, variable: str, line: int) -> None:
    states: list[str] = []
    attributes = {}
    while not scanner.take(r"\};?"):
        name = scanner.expect(r"(\w++)\s*+[:=]", f"an attribute of {variable!r} or '}}'")[1]
        if name == "type":
            states = bif.read_states(scanner, variable, scanner.line)
            scanner.take("[;,]")
        else:
            attributes[name] = unquote(scanner.until(";", f"the value of {name!r}").strip())
    draft.declare(variable, states, line)
    draft.describe(variable, line, {}, title=attributes.get("name"))


def _table(family: NodeFamily, entries: list[tuple[int, str]], line: int) -> Floats:
    numbered = {parent: tuple(map(str, range(len(states)))) for parent, states in family.parents.items()}
    if not numbered:
        entries = [
            (at, entry if entry.startswith(("(", "default")) else f"() {entry}") for at, entry in entries
        ]
    return bif.build_table(replace(family, parents=numbered), entries, line)
