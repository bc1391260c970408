"""The syntax that the formats share: numbers, quoted names, a scanner for text and a parser for XML.

The scanner skips nothing but space and comments, and both it and the XML elements know their lines. XML
entities are refused, and nothing outside the file is read.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO, TextIOWrapper
from itertools import count
from xml.parsers import expat

from pgfs._utils.arrays import Floats
from pgfs.errors import FormatError, InputError
from pgfs.io import limits
from pgfs.io.files import encoding_of

QUOTED = r'"(?:[^"\\]++|\\.)*+"'
C_COMMENT = r"//[^\n]*+|/\*.*?\*/"
XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
NOT_IN_XML = "\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff"
_ESCAPED = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
_UNESCAPED = {escape: character for character, escape in _ESCAPED.items()}
_XML_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})


def error_at(line: int, message: str) -> FormatError:
    """The error for something on one line of a file."""
    return FormatError(f"line {line}: {message}")


def excerpt(text: str) -> str:
    """The start of some text, for an error message."""
    return repr(text[:200].strip().partition("\n")[0][:60])


def read_numbers(text: str, most: int, line: int) -> list[float]:
    """The numbers in text that starts on `line`. It stops one past `most`, enough to tell of a surplus."""
    words = text.replace(",", " ").split(None, most + 1)[: most + 1]
    numbers: list[float] = []
    try:
        numbers.extend(map(float, words))
    except ValueError:
        word = words[len(numbers)]
        found = re.search(rf"(?<![^\s,]){re.escape(word[:60])}(?![\d.])", text)
        line += text.count("\n", 0, found.start() if found else 0)
        raise error_at(line, f"{excerpt(word)} is not a number.") from None
    return numbers


def write_rows(table: Floats, separator: str = " ", spell: Callable[[float], str] = repr) -> list[str]:
    """Each row of a table, last parent fastest, in digits that read back as the same floats."""
    return [separator.join(map(spell, row)) for row in table.reshape(-1, table.shape[-1]).tolist()]


def write_nested(table: Floats, comma: str) -> str:
    """A table with a level of parentheses for each axis, and `comma` or only space between its parts."""
    groups = [f"({row})" for row in write_rows(table, f"{comma} ")]
    for size in reversed(table.shape[:-1]):
        parts = (groups[start : start + size] for start in range(0, len(groups), size))
        groups = ["(" + f"{comma}\n    ".join(part) + ")" for part in parts]
    return groups[0]


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252 text, with any kind of line ends."""
    text = TextIOWrapper(BytesIO(data), encoding_of(data), errors="replace").read()
    return text.removeprefix("\ufeff")


def quote(name: str) -> str:
    """A name in double quotes, with backslash escapes."""
    return f'"{name.translate(str.maketrans(_ESCAPED))}"'


def unquote(word: str) -> str:
    """The name that a word stands for, quoted or not."""
    if not word.startswith('"'):
        return word
    return re.sub(r"\\.", lambda escape: _UNESCAPED.get(escape[0], escape[0]), word[1:-1])


def requote(data: bytes, line: str, separator: str) -> bytes:
    """Quote the names that a writer listed without escapes.

    `line` matches a whole line, whose three groups are its start, the names and its end. Where `separator`
    holds quotes, so do the start and the end.
    """

    def quoted(match: re.Match[str]) -> str:
        names = " ".join(map(quote, match[2].split(separator)))
        return match[1].removesuffix('"') + names + match[3].removeprefix('"')

    return re.sub(f"(?m)^{line}$", quoted, decode(data)).encode()


@lru_cache(maxsize=256)
def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.DOTALL)


class Scanner:
    """Takes patterns from the front of a text, in a language whose comments match `comment`.

    `comment_start` holds the one character with which comments begin.
    """

    def __init__(self, data: bytes, comment_start: str, comment: str) -> None:
        self._text = decode(data)
        self._comment_start = comment_start
        self._gap = _compile(rf"(?:\s++|{comment})*+")
        self._quoted_or_comment = _compile(f"({QUOTED})|{comment}")
        # A slash may be part of a name, unless it opens a comment that is never closed.
        self._body = rf'((?:[^;{{}}"{comment_start}]++|{QUOTED}|{comment}|/(?!\*))*+)'
        self._position = self._items = 0
        self.line = 1
        """The line on which the next thing to be taken starts."""
        self._advance(0)

    @property
    def at_end(self) -> bool:
        return self._position == len(self._text)

    def take(self, pattern: str) -> re.Match[str] | None:
        """Move past the pattern, if it comes next."""
        match = _compile(pattern).match(self._text, self._position)
        if match:
            self._advance(match.end())
        return match

    def expect(self, pattern: str, what: str) -> re.Match[str]:
        """As `take`, but anything else is an error."""
        match = self.take(pattern)
        if not match:
            raise self.unexpected(what)
        return match

    def until(self, end: str, what: str) -> str:
        """Take the text up to `end`, one of `;{}`, and return it with its comments blanked out."""
        return self._without_comments(self.expect(f"{self._body}[{end}]", f"{what} and then {end!r}")[1])

    def words(self, most: int) -> str:
        """Take up to `most` words, and return their text with its comments blanked out."""
        match = self.expect(rf'(?:[^\s"{self._comment_start}]++{self._gap.pattern}){{1,{most}}}+', "a number")
        return self._without_comments(match[0])

    def count(self, items: int) -> None:
        """Note that this many more items were read, which bounds the time that a file can take."""
        self._items += items
        limits.check(self._items, limits.TEXT_ITEMS, "items in the file", self.line)

    def unexpected(self, what: str) -> FormatError:
        """The error for finding something other than `what`."""
        ahead = self._text[self._position : self._position + 200]
        found = excerpt(ahead) if ahead else "the end of the file"
        hint = " The file is not UTF-8 text." if "\0" in ahead else ""
        return error_at(self.line, f"Expected {what}, but found {found}.{hint}")

    def _without_comments(self, text: str) -> str:
        if self._comment_start not in text:
            return text
        return self._quoted_or_comment.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)

    def _advance(self, position: int) -> None:
        self.count(1)
        gap = self._gap.match(self._text, position)
        assert gap is not None  # it may be empty
        self.line += self._text.count("\n", self._position, gap.end())
        self._position = gap.end()


@dataclass(slots=True)
class Element:
    """An element. Its tag and its attributes' names are in lower case, because writers differ."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"]
    pieces: list[str]

    @property
    def text(self) -> str:
        """The content of an element that should hold only text."""
        if self.children:
            raise self.children[0].misplaced_in(self)
        return "".join(self.pieces)

    def allow(self, *tags: str) -> None:
        """Refuse text, and any child but these, so that nothing is passed over unread."""
        for child in self.children:
            if child.tag not in tags:
                raise child.misplaced_in(self)
        if stray := "".join(self.pieces).strip():
            raise error_at(self.line, f"<{self.tag}> holds the stray text {excerpt(stray)}.")

    def all(self, *tags: str) -> list["Element"]:
        """The children with any of these tags."""
        return [child for child in self.children if child.tag in tags]

    def optional(self, tag: str) -> "Element | None":
        """The child with this tag, if there is one. Two are an error."""
        found = self.all(tag)
        if len(found) > 1:
            raise error_at(found[1].line, f"<{self.tag}> holds more than one <{tag}>.")
        return found[0] if found else None

    def one(self, tag: str, owner: str | None = None) -> "Element":
        """The one child with this tag. `owner` is the variable to name if there is none."""
        found = self.optional(tag)
        if found is None:
            raise error_at(self.line, f"{f'<{self.tag}>' if owner is None else repr(owner)} has no <{tag}>.")
        return found

    def attribute(self, name: str) -> str:
        """An attribute that must be there."""
        if name not in self.attributes:
            raise error_at(self.line, f"<{self.tag}> has no {name!r}.")
        return self.attributes[name]

    def misplaced_in(self, parent: "Element") -> FormatError:
        return error_at(self.line, f"pgfs cannot read <{self.tag}> inside <{parent.tag}>.")


def parse_xml(data: bytes, root_tag: str) -> tuple[Element, int]:
    """The root of a document, and the number of its last line."""
    parser = expat.ParserCreate()
    parser.buffer_text = parser.specified_attributes = True
    open_elements, counter = [Element("", {}, 0, [], [])], count(1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        line, number = parser.CurrentLineNumber, next(counter)
        if len(open_elements) > limits.NESTING or number > limits.XML_ELEMENTS:  # quicker than the calls
            limits.check(len(open_elements), limits.NESTING, "levels of nesting", line)
            limits.check(number, limits.XML_ELEMENTS, "XML elements", line)
        if attributes and not "".join(attributes).islower():
            attributes = {name.lower(): value for name, value in attributes.items()}
        element = Element(tag.lower(), attributes, line, [], [])
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_entity(name: str, *_: object) -> None:
        raise error_at(parser.CurrentLineNumber, f"The XML entity {name!r} is refused. Write out its text.")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].pieces.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(data, True)
    except InputError:
        raise
    except expat.ExpatError as error:
        raise error_at(
            error.lineno, f"The XML is damaged or cut short: {expat.ErrorString(error.code)}."
        ) from None
    except (LookupError, ValueError) as error:
        raise error_at(
            1, f"The declared encoding cannot be read ({error}). Save the file as UTF-8."
        ) from None
    (root,) = open_elements[0].children
    if root.tag != root_tag:
        raise error_at(root.line, f"Expected <{root_tag}>, but found <{root.tag}>.")
    return root, parser.CurrentLineNumber


def escape_xml(name: str) -> str:
    """A name or other text as the content of an element."""
    if _compile(f"[{NOT_IN_XML}]").search(name):
        raise FormatError(f"XML cannot hold the control character in {name!r}. Save as .bif or .net.")
    return name.translate(_XML_ESCAPES)
