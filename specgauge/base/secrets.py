"""Keeps secrets out of everything that specgauge writes.

All runs in a process share one list of secrets, so a value is masked wherever it appears.
Ids, versions and commands of our own never come through here.
"""

import base64
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from html.entities import codepoint2name
from urllib.parse import unquote

from specgauge.base.text import TEXT_LIMIT, cut, cut_note, one_line, printable

MASK = "[secret]"
PASSWORD_NAME = r"(?i:pass(?:word|wd|phrase)|secret|token|(?:api|access|secret)[-_]?key)"
"""How the name of an option or parameter ends when its value is a password, not a path to one."""

_COMMON = re.compile(r".{0,5}|[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|v?[0-9.]{1,15}", re.S)
_EMBEDDED = (
    re.compile(r"://[^\s/:@]*:(?![0-9]+/)([^\s@$][^\s]*?)@(?![^\s/]*@)"),
    re.compile(PASSWORD_NAME + r"=[\"']?(?!(?:true|false)\b)([^\s&;\"'${][^\s&;\"']*)"),
)
_SPACE = r"(?:[\s+]|(?i:%(?:25)?(?:20|0[9ad]))|\\{1,8}[nrt]){1,64}"
_BACKSLASHES = r"(?:\\|(?i:%(?:25)?5c)){0,32}+"
_JOINED_BEFORE = re.compile(r"(?<=\w)(?<!%[0-9A-Fa-f]{2})(?<!\\[nrt])|(?<=\w[.-])")
_JOINED_AFTER = re.compile(r"[.-]?\w")
_GROWTH = 32
"""No escaping makes a character longer than this."""
_MASKED_WHOLE = 2**16
"""A longer text is cut before it is masked."""


@dataclass(frozen=True)
class _Form:
    """One way in which a value may stand in a text."""

    pattern: re.Pattern[str]
    longest: int
    common: bool

    def spans(self, text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The matches that reach into text[start:end], each in full."""
        for match in self.pattern.finditer(text, max(start - self.longest, 0), end + self.longest):
            first, last = match.span()
            if last <= start or first >= end or text[first - 1 : last + 1] == MASK:
                continue
            joined = _JOINED_BEFORE.match(text, first) or _JOINED_AFTER.match(text, last)
            if not (self.common and joined):
                yield first, last


_lock = threading.Lock()
_known: tuple[_Form, ...] = ()


def is_common(value: str) -> bool:
    """Whether a value may appear by chance: it is short, a plain word, or a number."""
    return bool(_COMMON.fullmatch(value.strip()))


def _escapes(character: str) -> str:
    """A pattern for a character as it is, or as URLs, JSON, C, HTML or a shell write it."""
    raw, code = character.encode("utf-8", "surrogateescape"), ord(character)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    spellings = [
        "".join(f"%(?:25)?{byte:02x}" for byte in raw),
        r"\\+".join(f"u{unit}" for unit in units),
        r"\\+".join(f"x{byte:02x}" for byte in raw),
        r"\\+".join(f"{byte:03o}" for byte in raw),
        f"x{code:02x}|u{code:08x}|&#0*{code};|&#x{code:x};|&{codepoint2name.get(code, 'apos')};",
        *(["'\"'\"'", r"'\\+''"] if character == "'" else []),
    ]
    return f"(?:(?i:{'|'.join(spellings)})|{re.escape(character)})"


def _form(text: str) -> _Form:
    """Encoders differ in which characters they escape, so each may be escaped or not."""

    def piece(match: re.Match[str]) -> str:
        plain, space, other = match.groups()
        if plain or space:
            return plain or _SPACE
        if not other:
            return r"(?:\\|(?i:%(?:25)?5c)){1,32}"
        escaped = _BACKSLASHES if match.start() or match[0] != other else r"\\{0,8}+"
        return escaped + (other if other.isascii() and other.isalnum() else _escapes(other))

    pattern = re.sub(r"([A-Za-z0-9]+)|(\s+)|\\*([^\\\s])|\\+", piece, text)
    return _Form(re.compile(pattern), _GROWTH * len(text), is_common(text))


def _encodings(raw: bytes) -> Iterator[str]:
    if len(raw) < 4:
        return
    yield from (raw.hex(), raw.hex().upper(), " ".join(map(str, raw)))
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode().rstrip("=")
        # Inside a longer base64 text, such as a Basic header, it starts at one of three offsets.
        for offset, mixed in enumerate((0, 2, 3) if len(raw) >= 8 else ()):
            yield encode(bytes(offset) + raw).decode()[mixed : (offset + len(raw)) * 4 // 3]


@cache
def _forms(value: str) -> tuple[_Form, ...]:
    """The forms in which a target or a library is likely to echo a whole value."""
    texts = {value.strip()}
    for each in {value, value.strip()}:
        texts.update(_encodings(each.encode("utf-8", "surrogateescape")))
    return tuple(_form(text) for text in texts if text)


def remember(value: str) -> str:
    """Masks `value` from now on, and returns it."""
    global _known
    if value.strip():
        lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= 8]
        inner = [match[1] for pattern in _EMBEDDED for match in pattern.finditer(value)]
        forms = [*_forms(value), *map(_form, [*lines, *inner, *map(unquote, inner)])]
        with _lock:
            _known = tuple(dict.fromkeys([*_known, *(it for it in forms if it.longest)]))
    return value


def remember_embedded(text: str) -> None:
    """Masks from now on the passwords in a URL or in `password=...` within a user's text."""
    for pattern in _EMBEDDED:
        for match in pattern.finditer(text):
            remember(match[1])
            remember(unquote(match[1]))


def echoes(value: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the whole of `value` stands in `text`, in any of the forms that are masked."""
    for form in _forms(value):
        yield from form.spans(text, 0, len(text))


def _masked(text: str, start: int, end: int, common: bool = True) -> str:
    """text[start:end] without secrets, not even one that lies only partly inside."""
    # Nearly all texts hold no secret, and one search for each form shows that soonest.
    forms = [
        form
        for form in _known
        if form.pattern.search(text, max(start - form.longest, 0), end + form.longest)
        and (common or not form.common)
    ]
    parts: list[str] = []
    done = start
    for first, last in sorted(span for form in forms for span in form.spans(text, start, end)):
        if first >= done or not parts:
            parts += [text[done:first], MASK]
        done = max(done, last)
    return "".join([*parts, text[done:end]])


def scrub(text: str, *, common: bool = True) -> str:
    """Masks the secrets in a text.

    A common value (see `is_common`) is masked only where it stands alone, not within a name or a
    version. Pass `common=False` for specgauge's own sentences, to leave such values alone.
    """
    return _masked(text, 0, len(text), common) if _known else text


def clean(text: str, limit: int = TEXT_LIMIT, *, common: bool = True) -> str:
    """Prepares text for a report: masks secrets, spells out control characters, and cuts it."""
    if len(text) <= max(limit, _MASKED_WHOLE):
        return printable(cut(scrub(text, common=common), limit))
    return printable(_masked(text, 0, limit, common)[:limit] + cut_note(text))


def excerpt(text: str, limit: int) -> str:
    """The start of a target's text, masked and on one line. A slice could keep half a secret."""
    return one_line(_masked(text, 0, 8 * limit))[:limit]


def tail(text: str, limit: int) -> str:
    """The end of a target's text, masked."""
    return _masked(text, max(len(text) - limit, 0), len(text))[-limit:]
