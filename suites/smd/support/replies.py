"""Checks the form of every reply, and parses as much of a malformed one as it can."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import JsonValue, ValidationError

from specgauge import Context, Reply
from specgauge.base.secrets import excerpt
from specgauge.suites.smd.support.calls import Call
from specgauge.suites.smd.support.records import COMPONENT, INTERFACE, SUBSCRIPTION, Kind, Named

ANSWERS = "smd.server.answers"
ONE_DOCUMENT = "smd.reply.one-document"
SHAPE = "smd.reply.shape"
PROBLEM = "smd.reply.problem-details"
FORM = (ANSWERS, ONE_DOCUMENT, SHAPE, PROBLEM)
EXTENDED_FORM = "smd.systems.reply-form"
NO_ROUTE = (404, 405, 501)
_JSON = json.JSONDecoder()


@dataclass(frozen=True)
class Answer:
    """A reply, with its request and its body parsed."""

    call: Call
    reply: Reply
    shown: Callable[[], str]
    """Gives the part of the body that may go into a report."""
    document: JsonValue
    """The first JSON document of the body; None if there is none."""
    documents: int
    """0, 1, or 2 when anything follows the first."""

    @classmethod
    def of(cls, call: Call, reply: Reply, shown: Callable[[], str]) -> "Answer":
        text = reply.text.strip()
        try:
            document, end = _JSON.raw_decode(text)
        except (ValueError, RecursionError):
            return cls(call, reply, shown, None, 0)
        if not isinstance(document, dict | list) and end < len(text):
            # Such as "404 page not found".
            return cls(call, reply, shown, None, 0)
        return cls(call, reply, shown, document, 1 if end == len(text) else 2)

    @property
    def status(self) -> int:
        return self.reply.status

    @property
    def ok(self) -> bool:
        return self.reply.ok

    @property
    def refused(self) -> bool:
        return self.reply.refused

    @property
    def not_found(self) -> bool:
        """A plain-text 404 comes from the router, and says nothing of the resource."""
        return self.status == 404 and isinstance(self.document, dict)

    def __str__(self) -> str:
        return f"{self.status} {excerpt(self.shown(), 300)}".strip()


def check_form(context: Context, answer: Answer) -> None:
    call, document = answer.call, answer.document

    def broken(rule: str, what: str) -> None:
        # The published rules hold only for requests that the API document describes.
        rule = EXTENDED_FORM if call.is_extended else rule
        context.observe(rule, False, f"{what}: {answer}", did=str(call))

    if not call.documented or answer.reply.truncated:
        return
    if answer.documents == 2:
        broken(ONE_DOCUMENT, "more follows the first JSON document")
    if answer.status >= 400:
        if not (isinstance(document, dict) and isinstance(document.get("type"), str)):
            broken(PROBLEM, "the error is not an object with a `type`")
        elif str(document.get("status") or answer.status) != str(answer.status):
            broken(PROBLEM, "the error's `status` is not that of the reply")
    elif answer.documents == 0:
        if answer.status != 204 and (_has_body(answer) or answer.reply.body.strip()):
            broken(ONE_DOCUMENT, "the body is not JSON")
    elif _has_body(answer) and (wanted := _misshapen(answer)):
        broken(SHAPE, f"the body is not {wanted}")


def _has_body(answer: Answer) -> bool:
    """Whether the API document gives a schema for this success."""
    call = answer.call
    if call.method == "DELETE":
        return not call.path.startswith(SUBSCRIPTION.path)
    if call.path.startswith(COMPONENT.path):
        return call.is_read
    return call.is_read or answer.status == 201


def _misshapen(answer: Answer) -> str:
    call, document = answer.call, answer.document
    if call.method == "DELETE":
        fits = isinstance(document, dict) and isinstance(document.get("message"), str)
        return "" if fits else "an object with a `message`"
    if answer.status != 201 or not re.match("POST |PUT .*/members$", str(call)):
        return ""
    if call.path.startswith(INTERFACE.path):
        return "" if isinstance(document, dict) else "one link"
    fits = isinstance(document, list) and all(isinstance(each, dict) for each in document)
    return "" if fits else "an array of links"


def entries(context: Context, answer: Answer, kind: Kind) -> list[JsonValue]:
    """The items of a list, in the wrapper that it should have or in any other."""
    document = answer.document
    inner = document
    if isinstance(document, dict):
        lists = [each for each in document.values() if isinstance(each, list)]
        inner = document.get(kind.wrapper, lists[0] if len(lists) == 1 else document)
    wrapped = isinstance(document, dict) and kind.wrapper in document
    bare = not isinstance(document, dict) and not kind.wrapper
    readable = answer.documents > 0 and (inner is None or isinstance(inner, list))
    if answer.documents and not (readable and (wrapped or bare)):
        wanted = f"an object with the array `{kind.wrapper}`" if kind.wrapper else "a bare array"
        context.observe(SHAPE, False, f"the list is not {wanted}", did=str(answer.call))
    if not readable:
        context.blocked(f"the reply to {answer.call} is no list", by=FORM)
    return inner if isinstance(inner, list) else []


def record(context: Context, call: Call, kind: Kind, entry: JsonValue) -> Named:
    try:
        return kind.model.model_validate(entry)
    except ValidationError as invalid:
        # Without the value, which may be the site's.
        error = invalid.errors()[0]
        where = ".".join(map(str, error["loc"])) or "the whole"
        got = f"in a {kind.noun}, {where}: {error['msg']}"
    context.observe(SHAPE, False, got, did=str(call))
    try:
        return kind.model.model_validate(entry, strict=False)
    except ValidationError:
        context.blocked(f"the reply to {call} is no {kind.noun}", by=FORM)
