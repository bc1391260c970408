"""A cursor over the text formats, which knows its line and can skip nothing but space and comments."""

import re
from functools import lru_cache
from io import BytesIO, TextIOWrapper

from pgfs.errors import FormatError
from pgfs.io import limits
from pgfs.io.networks.nodes import error_at, excerpt

QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_ESCAPED = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
_UNESCAPED = {escape: character for character, escape in _ESCAPED.items()}


def decode(data: bytes) -> str:
    """UTF-8 text. Other bytes pass, because old files hold them in remarks; names are checked later."""
    return TextIOWrapper(BytesIO(data), encoding="utf-8-sig", errors="surrogateescape").read()


def quote(name: str) -> str:
    """A name in double quotes, with backslash escapes."""
    return f'"{name.translate(str.maketrans(_ESCAPED))}"'


def unquote(word: str) -> str:
    """The name that a word stands for, quoted or not."""
    if not word.startswith('"'):
        return word
    return re.sub(r"\\.", lambda escape: _UNESCAPED.get(escape[0], escape[0]), word[1:-1])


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
