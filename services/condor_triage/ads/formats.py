"""Streams the ads in the text that `condor_status -json` or `-long` prints."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import TextIO

from condor_triage.ads.attributes import RawAd

MAX_AD_CHARS = 4_000_000
CHUNK = 1 << 20

JSON_START = re.compile(r'^[ \t]*(?:\[\s*)?(\{\s*"\w+"\s*:)', re.MULTILINE)
ASSIGNMENT = re.compile(r"^[ \t]*[A-Za-z_]\w* = \S", re.MULTILINE)
_BETWEEN_OBJECTS = re.compile(r"[\s,]*")
_NEXT_LIST = re.compile(r'\[\s*(?=\{\s*"|\])|\{\s*"')
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_NUMBER = re.compile(r"-?\d{1,19}(\.\d*(?:[eE][-+]?\d+)?|[eE][-+]?\d+)?")
_STRING = re.compile(r'"((?:[^"\\]|\\.|\\(?="$))*)"')
_JSON_EXPRESSION = "/Expr("


class Damaged(Exception):
    """The text cannot be read any further. The ads before this point have been yielded."""


def json_ads(head: str, rest: TextIO, names: Iterable[str]) -> Iterator[RawAd]:
    """Also reads several lists in a row, and one ad a line."""
    keys = {name.lower() for name in names}
    decode = json.JSONDecoder(strict=False).raw_decode
    buffer, place, in_list, ended = head, 0, False, False
    while True:
        if len(buffer) - place < CHUNK // 4 and not ended:
            more = rest.read(CHUNK)
            buffer, place, ended = buffer[place:] + more, 0, not more
            continue
        if not in_list:
            # Prompts and banners may stand around a list.
            start = _NEXT_LIST.search(buffer, place)
            if start is None:
                if ended:
                    return
                place = max(place, len(buffer) - 100)
                continue
            in_list = start[0][0] == "["
            place = start.end() if in_list else start.start()
        place = _BETWEEN_OBJECTS.match(buffer, place).end()  # type: ignore[union-attr]
        if place == len(buffer):
            if ended:
                raise Damaged("cut off before the closing ]")
            continue
        if buffer[place] == "]":
            in_list, place = False, place + 1
            continue
        try:
            ad, place = decode(buffer, place)
        except RecursionError:
            raise Damaged("a value is nested too deeply") from None
        except ValueError:
            if len(buffer) - place > MAX_AD_CHARS:
                raise Damaged(f"an ad is not valid JSON, or is over {MAX_AD_CHARS:,} characters") from None
            if ended:
                whole_ad_follows = "\n}" in buffer[place:]
                raise Damaged("an ad is not valid JSON" if whole_ad_follows else "cut off inside an ad") from None
            more = rest.read(CHUNK)
            buffer, place, ended = buffer[place:] + more, 0, not more
            continue
        if not isinstance(ad, dict):
            raise Damaged("the list holds something other than ads")
        yield {
            key: value
            for name, value in ad.items()
            if (key := name.lower()) in keys and not (isinstance(value, str) and value.startswith(_JSON_EXPRESSION))
        }


def long_ads(head: str, rest: TextIO, names: Iterable[str]) -> Iterator[RawAd]:
    """Lines that assign nothing, such as prompts and banners, are passed over."""
    keys = {name.lower() for name in names}
    buffer = head
    while True:
        *blocks, buffer = _BLANK_LINE.split(buffer)
        for block in blocks:
            if ad := _long_ad(block, keys):
                yield ad
        if len(buffer) > MAX_AD_CHARS:
            raise Damaged(f"an ad is over {MAX_AD_CHARS:,} characters; a blank line must follow each")
        if not (more := rest.read(CHUNK)):
            break
        buffer += more
    # The final blank line is often lost in pasting, so only an ad that looks unfinished counts as cut off.
    last = _long_ad(buffer, keys)
    if ASSIGNMENT.search(buffer) and not ("mytype" in last and "name" in last and _ends_whole(buffer)):
        raise Damaged("cut off inside an ad")
    if last:
        yield last


def _ends_whole(block: str) -> bool:
    """Attributes are printed in alphabetical order, and every ad from a collector has UpdateSequenceNumber or later."""
    return block.endswith("\n") or block.rpartition("\n")[2].lstrip().lower() >= "update"


def _long_ad(block: str, keys: set[str]) -> RawAd:
    ad: dict[str, object] = {}
    for line in block.split("\n"):
        name, _, value = line.partition(" = ")
        if (key := name.strip().lower()) in keys:
            ad[key] = _literal(value.strip())
    return ad


def _literal(value: str) -> object:
    """None for an expression."""
    if string := _STRING.fullmatch(value):
        return string[1].replace('\\"', '"')
    if number := _NUMBER.fullmatch(value):
        return float(value) if number[1] else int(value)
    return {"true": True, "false": False}.get(value.lower())
