"""What holds for every format: saving loses nothing, and damage never passes for a smaller network."""

import gzip
import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pgmpy import readwrite

from pgfs.errors import FormatError, InputError
from pgfs.graphs import Network, load_network
from tests.formats import test_bif, test_dsc, test_hugin, test_netica, test_uai, test_xdsl, test_xmlbif
from tests.formats.support import CLINIC, SUFFIXES, network_of, text_of

AWKWARD = [
    *["<5", ">=7.5", "(0, 5]", "Asy/Patch", "0.5", "None", "True", "x", "X", "发烧", "жар", "حمى", ""],
    *["a b", 'say "hi"', "back\\n", "two\nlines", "a\rb", "50% // /* #", "{;|}", "&amp;", "table", " a "],
]
PGMPY = {
    "bif": (readwrite.BIFReader, readwrite.BIFWriter),
    "xml": (readwrite.XMLBIFReader, readwrite.XMLBIFWriter),
    "net": (readwrite.NETReader, readwrite.NETWriter),
    "xdsl": (readwrite.XDSLReader, readwrite.XDSLWriter),
}
SAMPLES = {
    "bif": [test_bif.TIDY, test_bif.JAVABAYES],
    "xml": [test_xmlbif.TIDY],
    "net": [test_hugin.TIDY, test_hugin.SPELLINGS["a class"]],
    "xdsl": [
        test_xdsl.TIDY.replace(test_xdsl.CPT, test_xdsl.deterministic("low high " * 3)),
        test_xdsl.TIDY.replace(test_xdsl.CPT, test_xdsl.noisy_max("1 0 1 2 0", [[0.5, 0.5]] * 6)),
        test_xdsl.DIAGNOSIS,
    ],
    "dne": [test_netica.TIDY, *test_netica.SPELLINGS.values()],
    "dsc": [test_dsc.TIDY],
    "uai": [test_uai.TIDY],
}


def seeds(suffix):
    return SAMPLES[suffix] + ([text_of(CLINIC, suffix)] if suffix in SUFFIXES else [])


@st.composite
def networks(draw):
    names = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), min_size=1, max_size=4, unique=True)
    generator = np.random.default_rng(draw(st.integers(0, 1000)))
    tables = {}
    for variable in draw(names):
        states, parents = (
            draw(names),
            [name for name in draw(st.permutations(list(tables))) if draw(st.booleans())],
        )
        shape = [len(tables[parent][0]) for parent in parents]
        tables[variable] = (states, parents, generator.dirichlet(np.full(len(states), 0.1), shape))
    return Network.from_tables(dict(draw(st.permutations(list(tables.items())))))


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(network=networks())
def test_any_network_survives_or_the_format_says_why_not(suffix, network):
    names = [name for variable in network.variables for name in (variable, *network.states(variable))]
    if suffix == "xdsl" and re.search("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "".join(names)):
        with pytest.raises(FormatError, match="cannot hold"):
            text_of(network, suffix)
    else:
        again = network_of(text_of(network, suffix), suffix)
        assert (again.fingerprint, again.variables) == (network.fingerprint, network.variables)


@pytest.mark.parametrize("packing", ["", ".gz"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_awkward_names_survive_a_file(tmp_path, suffix, packing):
    tables = {name: (["only"], [], [1]) for name in AWKWARD}
    tables["x"] = (AWKWARD, ["(0, 5]"], np.full((1, len(AWKWARD)), 0.0435))  # normalised when built
    tables["X"] = (["True", "False"], ["x", "发烧"], np.full((len(AWKWARD), 1, 2), 0.5))
    network, path = Network.from_tables(tables), tmp_path / f"awkward.{suffix}{packing}"
    network.save(path)
    again = load_network(path)
    assert (again.fingerprint, again.variables) == (network.fingerprint, network.variables)
    assert [again.coder("x").code(value) for value in ("(0, 5]", 0.5, "None", True)] == [2, 4, 5, 6]
    assert path.read_bytes().startswith(b"\x1f\x8b") == bool(packing)


@pytest.mark.parametrize(("suffix", "name"), [("xdsl", "a\0"), ("bif", "\udc80"), ("uai", "\udc80")])
def test_a_name_that_a_format_cannot_hold_writes_no_file(tmp_path, suffix, name):
    with pytest.raises(FormatError, match="hold"):
        Network.from_tables({"v": ([name], [], [1])}).save(tmp_path / f"network.{suffix}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_files_from_windows_load(load, suffix):
    text = text_of(CLINIC, suffix)
    data = text.replace("\n", "\r\n").encode("utf-8-sig")
    assert load(data, suffix.upper()) == load(gzip.compress(data), f"{suffix}.GZ") == CLINIC


@pytest.mark.parametrize("suffix", PGMPY)
def test_pgmpy_reads_our_files_and_we_read_its(tmp_path, suffix):
    reader, writer = PGMPY[suffix]
    path = tmp_path / f"clinic.{suffix}"
    CLINIC.save(path)
    model = reader(str(path)).get_model()
    assert Network.from_pgmpy(model) == CLINIC
    writer(model).write(str(path))
    assert load_network(path) == CLINIC


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_cut_anywhere_is_an_error_with_a_line(suffix):
    text = text_of(CLINIC, suffix).rstrip().removesuffix(";")
    # UAI has no closing mark: its last number may lose digits, and its comment is optional.
    unmarked = range(text.rindex("0.85") + 1, text.index("#") + 2) if suffix == "uai" else ()
    for length in set(range(len(text))).difference(unmarked):
        with pytest.raises(FormatError, match=r"line \d+: "):
            network_of(text[:length], suffix)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("junk", [b"", b"name,age\nAda,36\n", b"<html><p>404</p></html>", bytes(range(256))])
def test_what_is_no_network_is_an_error_with_a_line(load, suffix, junk):
    with pytest.raises(FormatError, match=rf"network\.{suffix}: line 1: "):
        load(junk, suffix)


def mutated(text, generator):
    words = re.findall(r"[\w.]+|\W", text)
    extras = [*words, "", "0", "-1", "nan", "1e999", "9" * 30, "²", '"', "\\", "\0", "/*", "#{"]
    for _ in range(generator.randint(1, 3)):
        start = generator.randrange(len(words))
        words[start : start + generator.choice([0, 1, 1, 1, 8])] = [generator.choice(extras)]
    return "".join(words)


@pytest.mark.filterwarnings("ignore::pgfs.InputWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("suffix", SAMPLES)
def test_a_mutated_file_gives_a_whole_network_or_our_error(suffix):
    generator, sizes = random.Random(0), []
    samples = seeds(suffix)
    for _ in range(800):
        try:
            sizes.append(len(network_of(mutated(generator.choice(samples), generator), suffix).variables))
        except InputError:
            sizes.append(None)
    assert set(sizes) == {None, len(CLINIC.variables)}
