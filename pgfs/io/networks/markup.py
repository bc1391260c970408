"""XML as a tree that remembers its lines. Entities are refused, and nothing outside the file is read."""

import re
from dataclasses import dataclass, field
from itertools import count
from xml.parsers import expat

from pgfs.errors import FormatError, InputError
from pgfs.io import limits
from pgfs.io.networks.nodes import error_at, excerpt

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})


@dataclass(slots=True)
class Element:
    """An element. Its tag and its attributes' names are in lower case, because writers differ."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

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


def parse(data: bytes, root_tag: str) -> tuple[Element, int]:
    """The root of a document, and the number of its last line."""
    parser = expat.ParserCreate()
    parser.buffer_text = parser.specified_attributes = True
    open_elements, counter = [Element("", {}, 0)], count(1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        line = parser.CurrentLineNumber
        limits.check(len(open_elements), limits.XML_DEPTH, "levels of nesting", line)
        limits.check(next(counter), limits.XML_ELEMENTS, "XML elements", line)
        element = Element(tag.lower(), {name.lower(): value for name, value in attributes.items()}, line)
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


def escape(name: str) -> str:
    """A name as the text of an element."""
    if _FORBIDDEN.search(name):
        raise FormatError(f"XML cannot hold the control character in {name!r}. Save as .bif or .net.")
    return name.translate(_ESCAPES)
