"""Streams the ads in the text that `condor_status -json` or `-long` prints.

A slot has hundreds of attributes, of which a handful are wanted. So an ad is kept as text, and searched on demand.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import TextIO

from condor_triage.ads.attributes import RawAd

MAX_AD_CHARS = 4_000_000
CHUNK = 1 << 20

JSON_START = re.compile(r'^[ \t]*+(?:\[\s{0,200}+)?\{\s{0,200}+"\w+"\s*:', re.MULTILINE)
ASSIGNMENT = re.compile(r"^[ \t]*+([A-Za-z_]\w*+) = \S", re.MULTILINE)
_NEXT_ITEM = re.compile(r"[^\s,]")
_NEXT_LIST = re.compile(r'\[\s{0,200}+(?=\{\s{0,200}+"|\])|\{\s{0,200}+"')
_BLANK_LINE = re.compile(r"\n[ \t]*+\n")
_INDENT = re.compile(r"\n[ \t]+")
_NUMBER = re.compile(r"-?\d{1,19}(\.\d*(?:[eE][-+]?\d+)?|[eE][-+]?\d+)?", re.ASCII)
_decode = json.JSONDecoder(strict=False).raw_decode


class Damaged(Exception):
    """The text cannot be read any further. The ads before this point have been yielded."""


class _TextAd:
    """Each attribute is on a line that starts as `pattern` does, with `%s` for its name."""

    def __init__(self, text: str, pattern: bytes, literal: Callable[[str], object]) -> None:
        self._text, self._pattern, self._literal = text, pattern, literal
        self._lowered = text.encode("ascii", "replace").lower()  # of the same length, which str.lower is not

    def get(self, key: str, /) -> object:
        start = self._lowered.find(opening := self._pattern % key.encode())
        if start < 0:
            return None
        start += len(opening)
        return self._literal(self._text[start : self._lowered.find(b"\n", start)].strip())

    def __iter__(self) -> Iterator[str]:
        return (name.decode() for name in re.findall(self._pattern % rb'([^\s"]{1,300})', self._lowered))


class _Buffer:
    def __init__(self, head: str, rest: TextIO) -> None:
        self.text, self.place, self._rest = head, 0, rest

    def extend(self) -> bool:
        """False at the end."""
        if len(self.text) - self.place > MAX_AD_CHARS:
            raise Damaged(f"an ad is malformed, or over the limit of {MAX_AD_CHARS:,} characters")
        more = self._rest.read(CHUNK)
        self.text, self.place = self.text[self.place :] + more, 0
        return bool(more)

    def seek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        while not (found := pattern.search(self.text, self.place)):
            self.place = max(self.place, len(self.text) - 500)
            if not self.extend():
                return None
        self.place = found.start()
        return found


def json_ads(head: str, rest: TextIO) -> Iterator[RawAd]:
    return map(_json_ad, _at_each_json_ad(_Buffer(head, rest)))


def json_objects(head: str, rest: TextIO, on_damage: Callable[[str], object]) -> Iterator[dict[str, object]]:
    """Each ad whole. In HTCondor's own layout, a broken one costs only itself."""
    for number, buffer in enumerate(_at_each_json_ad(_Buffer(head, rest)), 1):
        if len(buffer.text) - buffer.place < CHUNK // 4:
            buffer.extend()
        if not (end := _end_in_own_layout(buffer)):
            yield _decoded(buffer)
            continue
        text, buffer.place = buffer.text[buffer.place : end], end
        try:
            yield _decode(text)[0]
        except (ValueError, RecursionError):
            on_damage(f"ad number {number:,} is not valid JSON")


def _at_each_json_ad(buffer: _Buffer) -> Iterator[_Buffer]:
    """Also reads several lists in a row, one ad a line, and prompts and banners around them."""
    while start := buffer.seek(_NEXT_LIST):
        if start[0][0] == "{":
            yield buffer
            continue
        buffer.place = start.end()
        while (item := buffer.seek(_NEXT_ITEM)) and item[0] != "]":
            yield buffer
        if not item:
            raise Damaged("cut off before the closing ]")


def _end_in_own_layout(buffer: _Buffer) -> int:
    text, start = buffer.text, buffer.place
    # A list that is indented by one space opens its ads alike, and each search for their end would read all the rest.
    own = text.startswith('{\n  "', start) and text[start - 1 : start] != " "
    end = text.find("\n}", start) if own else -1
    return end + 2 if end > 0 and text.find("\n{", start, end) < 0 else 0


def _json_ad(buffer: _Buffer) -> RawAd:
    if end := _end_in_own_layout(buffer):
        text, buffer.place = buffer.text[buffer.place : end - 1], end
        return _TextAd(text, b'\n  "%s":', _json_literal)
    return {name.lower(): _unless_expression(value) for name, value in _decoded(buffer).items()}


def _decoded(buffer: _Buffer) -> dict[str, object]:
    while True:
        try:
            ad, buffer.place = _decode(buffer.text, buffer.place)
        except RecursionError:
            raise Damaged("a value is nested too deeply") from None
        except ValueError:
            if not buffer.extend():
                ends_whole = buffer.text.rstrip().endswith(("]", "}"))
                raise Damaged("an ad is not valid JSON" if ends_whole else "cut off inside an ad") from None
            continue
        if not isinstance(ad, dict):
            raise Damaged("the list holds something other than ads")
        return ad


def _json_literal(text: str) -> object:
    try:
        return None if text.startswith(("[", "{")) else _unless_expression(_decode(text)[0])
    except ValueError:
        raise Damaged("an ad is not valid JSON") from None


def _unless_expression(value: object) -> object:
    return None if isinstance(value, str) and value.startswith("/Expr(") else value


def long_ads(head: str, rest: TextIO) -> Iterator[RawAd]:
    """Lines that assign nothing, such as prompts and banners, are passed over."""
    buffer = _Buffer(head, rest)
    while True:
        *blocks, buffer.text = _BLANK_LINE.split(buffer.text)
        yield from map(_long_ad, filter(ASSIGNMENT.search, blocks))
        if not buffer.extend():
            break
    # The last blank line is often lost in pasting. Attributes come in alphabetical order, and an ad that has been
    # through a collector has UpdatesTotal: one that stops short of that is cut off.
    if names := ASSIGNMENT.findall(buffer.text):
        is_whole = names[-1].lower() >= "updatestotal"
        yield _long_ad(buffer.text if is_whole else buffer.text.rpartition("\n")[0])
        if not is_whole:
            raise Damaged("may be cut off, since no blank line ends its last ad")


def _long_ad(block: str) -> RawAd:
    text = f"\n{block}\n"
    indented = block[-2000:].rpartition("\n")[2][:1].isspace() or block[:1].isspace()
    return _TextAd(_INDENT.sub("\n", text) if indented else text, b"\n%s = ", _long_literal)


def _long_literal(text: str) -> object:
    if len(text) > 1 and text[0] == text[-1] == '"':
        inner = text[1:-1]
        return None if '"' in inner.replace('\\"', "") else inner.replace('\\"', '"')
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    return {"true": True, "false": False}.get(text.lower())
