"""Limits on what a file may ask for, and saves that fail."""

import errno
import gzip
import os
import tracemalloc

import pytest

from pgfs import example_network
from pgfs.errors import FormatError, TooLargeError
from pgfs.graphs import load_network
from pgfs.io import limits
from tests.formats import test_bif, test_xmlbif
from tests.formats.support import CLINIC, changed

CAUSES = [f"c{number}" for number in range(29)]
HUGE = {
    "bif": "".join(f"variable {name} {{ type discrete[2] {{a, b}}; }}" for name in [*CAUSES, "e"])
    + f"probability (e | {', '.join(CAUSES)}) {{ default 0.5 0.5; }}",
    "xdsl": "<smile><nodes>"
    + "".join(f'<cpt id="{name}"><state id="a"/><state id="b"/></cpt>' for name in CAUSES)
    + f'<cpt id="e"><state id="a"/><parents>{" ".join(CAUSES)}</parents></cpt></nodes></smile>',
    "dne": "bnet n {"
    + "".join(f"node {name} {{ states = (a, b); }};" for name in CAUSES)
    + f"node e {{ states = (a, b); parents = ({', '.join(CAUSES)}); functable = (a); }}; }};",
    "dsc": "".join(f"node {name} {{ type : discrete[2] = {{a, b}}; }}" for name in [*CAUSES, "e"])
    + f"probability (e | {', '.join(CAUSES)}) {{ default : 0.5, 0.5; }}",
    "uai": "BAYES 3 10000 10000 10000 3 3 0 1 2 1 0 1 1 1000000000000 0.5",
}


@pytest.mark.parametrize("suffix", HUGE)
def test_a_huge_table_is_refused_before_it_is_allocated(load, suffix):
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match=r"line 1: .*33,554,432 probabilities"):
            load(HUGE[suffix], suffix)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("limit", "value", "suffix", "what"),
    [
        ("NETWORK_BYTES", 100, "bif", "bytes in the file"),
        ("VARIABLES", 2, "net", "variables"),
        ("STATES", 2, "xdsl", "states of 'age'"),
        ("ALL_STATES", 6, "uai", "states in all"),
        ("PARENTS", 1, "xml", "parents of 'fever'"),
        ("TEXT_ITEMS", 10, "bif", "items"),
        ("TEXT_ITEMS", 10, "dne", "items"),
        ("STATES", 2, "dne", "states of 'age'"),
        ("XML_ELEMENTS", 10, "xml", "XML elements"),
    ],
)
def test_each_limit_says_what_is_past_it(tmp_path, monkeypatch, limit, value, suffix, what):
    CLINIC.save(tmp_path / f"clinic.{suffix}")
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(TooLargeError, match=f"more than {value} {what}"):
        load_network(tmp_path / f"clinic.{suffix}")


def test_a_gzip_bomb_is_refused(load, monkeypatch):
    monkeypatch.setattr(limits, "NETWORK_BYTES", 2**22)
    with pytest.raises(TooLargeError, match="unpacked"):
        load(gzip.compress(b" " * 2**22) * 500, "bif.gz")


def test_gzip_data_cut_short_is_refused(load):
    with pytest.raises(FormatError, match="gzip data is damaged or cut short"):
        load(gzip.compress(test_bif.TIDY.encode())[:-5], "bif.gz")


@pytest.mark.parametrize(("suffix", "opening"), [("xdsl", "<smile>"), ("dne", "bnet n {")])
def test_deep_nesting_is_refused(load, suffix, opening):
    with pytest.raises(TooLargeError, match="100 levels of nesting"):
        load(opening * 100_000, suffix)


def test_entities_are_refused_and_no_other_file_is_read(load, tmp_path):
    other = tmp_path / "other.dtd"
    other.write_text('<!ENTITY word "old">')
    text = changed(test_xmlbif.TIDY, "old", "&word;")
    for doctype in ('[ <!ENTITY word "old">', f'[ <!ENTITY word SYSTEM "{other}">', f'SYSTEM "{other}" ['):
        with pytest.raises(FormatError, match="entity 'word' is refused"):
            load(changed(text, "DOCTYPE BIF [", f"DOCTYPE BIF {doctype}"), "xml")


def test_an_unknown_suffix_lists_the_known_and_format_overrides_it(tmp_path):
    path = tmp_path / "clinic.txt"
    with pytest.raises(FormatError, match=r"'txt' is not a network format. Use one of \.bif, \.xml"):
        CLINIC.save(path)
    CLINIC.save(path, format="net")
    assert load_network(path, format="net") == CLINIC


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    path = tmp_path / "clinic.bif"
    path.write_text("the old file")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        CLINIC.save(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "the old file")


def test_a_missing_folder_is_reported_with_the_path_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"clinic\.bif"):
        CLINIC.save(tmp_path / "nowhere" / "clinic.bif")


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_a_save_keeps_the_mode_of_the_file_and_links_to_it(tmp_path):
    private, link = tmp_path / "private.bif", tmp_path / "link.bif"
    private.touch(mode=0o600)
    link.symlink_to(private)
    CLINIC.save(link)
    assert (load_network(private), private.stat().st_mode & 0o777) == (CLINIC, 0o600)


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.bif")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        CLINIC.save(pipe)
        assert "fever" in reader.read()
    assert pipe.is_fifo()


def test_a_network_that_could_not_be_read_back_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("pgfs.io.limits.CELLS", 10)
    with pytest.raises(TooLargeError):
        example_network().save(tmp_path / "large.bif")
    assert not list(tmp_path.iterdir())
