"""Slack's layout, within its limits, in which no log line can mention anyone or make a link."""

import html
from typing import Any

from condor_triage.notifier.wording import MessageText, clipped

Block = dict[str, Any]
ICONS = {"critical": "🔴", "warning": "🟠", "info": "🔵", "over": "✅"}
# Slack's limits are 150 for a header, 3,000 for a section and about 13,000 for all blocks. Ours add up to less.
HEADER = 145
PARAGRAPH = 900
FACT = 300
ROW = 200
EVIDENCE = 600
PLACE = 200


def whole(text: MessageText) -> dict[str, Any]:
    blocks: list[Block] = [{"type": "header", "text": _plain(f"{ICONS[text.tone]} {text.headline}", HEADER)}]
    blocks += [_section(_plain(paragraph, PARAGRAPH)) for paragraph in text.paragraphs if paragraph.strip()]
    if text.rows:
        blocks.append(_section(_element("\n".join("• " + escaped(row, ROW) for row in text.rows))))
    blocks.append(
        {"type": "section", "fields": [_element(f"{name}\n{escaped(fact, FACT)}") for name, fact in text.facts]}
    )
    for place, line in text.evidence:
        # A backtick would end the code block, and Slack has no way to escape one.
        code = escaped(line, EVIDENCE).replace("`", "'") or " "
        blocks += [_section(_markup(f"```{code}```")), {"type": "context", "elements": [_plain(place, PLACE)]}]
    if text.advice:
        blocks.append(_section(_plain(f"Do first: {text.advice}", PARAGRAPH)))
    if text.do_not:
        blocks.append(_section(_plain(f"⛔ {text.do_not}", PARAGRAPH)))
    link = [_markup(f"<{html.escape(text.link, quote=False)}|Open in the console>")] if text.link else []
    blocks.append({"type": "context", "elements": [*link, _plain(text.footer, PLACE)]})
    return _message(" ".join([f"{text.headline}.", *text.paragraphs, text.do_not]).rstrip(), blocks)


def reply(text: MessageText, news: list[str]) -> dict[str, Any]:
    """For a thread, whose first message has the rest."""
    words = " ".join([f"{ICONS[text.tone]} {text.headline}.", *news, text.do_not]).rstrip()
    return _message(words, [_section(_plain(words, 2 * PARAGRAPH))])


def escaped(text: str, limit: int) -> str:
    """At most `limit` of the UTF-16 units that Slack counts, and never cut inside an entity."""
    text = clipped(text, limit)
    pieces = [html.escape(char, quote=False) for char in text]
    room = limit
    for index, piece in enumerate(pieces):
        room -= len(piece.encode("utf-16-le")) // 2
        if room < 1 and (room < 0 or index < len(pieces) - 1):
            return "".join(pieces[:index]) + "…"
    return "".join(pieces)


def _message(preview: str, blocks: list[Block]) -> dict[str, Any]:
    quiet = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
    return {"text": escaped(preview, PARAGRAPH), "blocks": blocks, **quiet}


def _section(element: Block) -> Block:
    return {"type": "section", "text": element}


def _plain(text: str, limit: int) -> Block:
    return _element(escaped(text, limit))


def _element(escaped_text: str) -> Block:
    return {"type": "plain_text", "text": escaped_text or " ", "emoji": False}


def _markup(escaped_text: str) -> Block:
    return {"type": "mrkdwn", "text": escaped_text, "verbatim": True}
