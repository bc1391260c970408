import pytest

from pgfs.errors import FormatError
from tests.formats.support import CLINIC, changed

TIDY = """\
<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> <!ATTLIST VARIABLE TYPE (nature|decision|utility) "nature"> ]>
<BIF VERSION="0.3"><NETWORK><NAME>Clinic &amp; ward</NAME><PROPERTY>by hand</PROPERTY>
<VARIABLE><NAME>flu</NAME><OUTCOME>no</OUTCOME><OUTCOME> yes </OUTCOME><PROPERTY /></VARIABLE>
<VARIABLE TYPE="nature">
  <NAME>age</NAME><OUTCOME>young</OUTCOME><OUTCOME>adult</OUTCOME><OUTCOME>old</OUTCOME>
</VARIABLE>
<VARIABLE><NAME>fever</NAME><OUTCOME>low</OUTCOME><OUTCOME><![CDATA[high]]></OUTCOME></VARIABLE>
<DEFINITION><FOR>fever</FOR><GIVEN>flu</GIVEN><GIVEN>age</GIVEN>
  <TABLE> <!-- no --> 0.9 0.1 0.8 0.2 0.7 0.3
         <!-- yes --> 0.4 0.6 0.25 0.75 0.15 0.85 </TABLE>
</DEFINITION>
<DEFINITION><FOR>flu</FOR><TABLE>0.9 0.1</TABLE></DEFINITION>
<DEFINITION><FOR>age</FOR><TABLE>0.2 0.5 0.3</TABLE></DEFINITION>
</NETWORK></BIF>
"""
SPELLINGS = {
    "tidy": TIDY,
    "older tags": changed(changed(TIDY, "OUTCOME", "VALUE"), "DEFINITION", "PROBABILITY"),
    "lower case": changed(TIDY, "TABLE", "table"),
    "a namespace": changed(TIDY, "<BIF ", '<BIF xmlns="urn:xmlbif" '),
    "Latin-1": changed(changed(TIDY, "UTF-8", "ISO-8859-1"), "ward", "hôpital").encode("latin-1"),
    "UTF-16": changed(TIDY, "UTF-8", "UTF-16").encode("utf-16"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_is_the_same_network(load, spelling):
    assert load(SPELLINGS[spelling], "xml") == CLINIC


@pytest.mark.parametrize(
    ("written", "state"),
    [("&amp;lt;=5", "<=5"), ("<=5 & up", "<=5 & up"), ("&apos;\\&apos;(5-9]\\&apos;&apos;", "'(5-9]'")],
)
def test_weka_escapes_a_state_twice_or_not_at_all(load, written, state):
    text = changed(TIDY, "<OUTCOME>old</OUTCOME>", f"\n<OUTCOME>{written}</OUTCOME>")
    assert load(text, "xml").states("age") == ("young", "adult", state)


def test_it_may_have_the_suffix_of_bif(load):
    assert load(TIDY, "bif") == CLINIC


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<NAME>age</NAME>", "<NAME>age</NAME><TYPE>continuous</TYPE>", "line 5: 'age' .* 'continuous'"),
        ("<OUTCOME>old</OUTCOME>", "<STATE>old</STATE>", "line 6: .*<state> inside <variable>"),
        ("<OUTCOME>old</OUTCOME>", "old", "line 5: .*stray text 'old'"),
        ("0.15 0.85", "", "line 10: .*flu='yes', age='old'"),
        ("0.15 0.85", "0.15 O.85", "line 11: 'O.85' is not a number"),
        ("<TABLE>0.9 0.1</TABLE>", "", "line 13: 'flu' has no <table>"),
        ("</NETWORK>", "</NETWORK><NETWORK />", "line 15: .*more than one <network>"),
        ("BIF", "smile", "line 3: Expected <bif>, but found <smile>"),
        ("UTF-8", "klingon", "line 1: The declared encoding"),
    ],
)
def test_a_fault_is_named_with_its_line(load, old, new, message):
    with pytest.raises(FormatError, match=message):
        load(changed(TIDY, old, new), "xml")
