"""Makes untrusted text safe to show and small enough to store."""

import hashlib
import re

TEXT_LIMIT = 4096

# C0 and C1 controls bar tab and newline, line and direction overrides, lone surrogates, and the
# two noncharacters that XML forbids.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Spells out the characters that a terminal or a parser would act on."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def cut(text: str, limit: int = TEXT_LIMIT) -> str:
    """The start of a long text, with the size and digest of the whole."""
    return text if len(text) <= limit else text[:limit] + cut_note(text)


def cut_note(text: str) -> str:
    whole = text.encode("utf-8", "surrogatepass")
    return f"... [cut: {len(whole)} bytes, sha256 {hashlib.sha256(whole).hexdigest()}]"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")
