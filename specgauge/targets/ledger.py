"""The on-disk list of what a run creates, written before each create.

One JSON object a line, only ever appended: a header, then `open`, `note` and `close` lines. Each
line is one write, so that a killed run loses at most a line about something not yet made.

On a full disk nothing more may be created, but all that exists must still be removed. So `open`
fails, while other lines wait in memory until the disk takes them.
"""

import json
import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, JsonValue

from specgauge.base.errors import BadInput, CannotJudge
from specgauge.base.files import read_text

LEDGER = "ledger.jsonl"
FORMAT = 1

Scope = Literal["target", "host"]

_best_effort = ContextVar("best_effort", default=False)


class Header(BaseModel, frozen=True, defer_build=True):
    """The ledger's first line: how to reach the target again. It holds no secret's value."""

    ledger: int = FORMAT
    suite: str
    run_id: str
    machine: str
    given: str
    base: Path
    workdir: Path
    port: int
    time_scale: float = 1.0
    table: dict[str, JsonValue]


@dataclass(eq=False)
class Entry:
    """One thing that the run created, or was about to. It holds all that removal needs."""

    number: int
    scope: Scope
    kind: str
    name: str
    check: str
    data: dict[str, JsonValue] = field(default_factory=dict)

    def text(self, key: str) -> str:
        """The string stored under `key`, or an empty one."""
        return str(self.data.get(key) or "")

    def texts(self, key: str) -> list[str]:
        """The list of strings stored under `key`, or an empty one."""
        value = self.data.get(key)
        return [str(each) for each in value] if isinstance(value, list) else []


class Ledger:
    """The list of what a run creates, on disk, so that even a killed run can be cleaned up."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path = path
        self.header = header
        self.identity: dict[str, str] = {}
        """What tells this target from another at the same address."""
        self._open: dict[int, Entry] = {}
        self._count = 0
        self._unwritten: deque[bytes] = deque()
        self._lock = threading.RLock()

    @classmethod
    def create(cls, path: Path, header: Header) -> "Ledger":
        ledger = cls(path, header)
        ledger._append(header.model_dump(mode="json"))
        return ledger

    @classmethod
    def load(cls, path: Path) -> "Ledger":
        first, *lines = read_text(path, limit=2**30).split("\n")
        try:
            head = json.loads(first)
            if head["ledger"] > FORMAT:
                raise BadInput(f"{path} was written by a newer specgauge: upgrade")
            ledger = cls(path, Header.model_validate(head))
            for line in lines:
                ledger._replay(line)
        except (ValueError, KeyError, TypeError) as error:
            raise BadInput(f"{path} is not a specgauge ledger, or is damaged") from error
        return ledger

    def _replay(self, line: str) -> None:
        try:
            record = json.loads(line)
        except ValueError:
            # A write that a kill or a full disk cut short is the only damage that we cause.
            if line and not line.startswith("{"):
                raise
            return
        if "identity" in record:
            self.identity = record["identity"]
        elif "open" in record:
            entry = Entry(number=record.pop("open"), **record)
            self._open[entry.number] = entry
            self._count = max(self._count, entry.number)
        elif "note" in record:
            if record["note"] in self._open:
                self._open[record["note"]].data.update(record["data"])
        else:
            self._open.pop(record["close"], None)

    def _append(self, record: dict[str, JsonValue], may_wait: bool = False) -> None:
        self._unwritten.append(json.dumps(record).encode() + b"\n")
        try:
            while self._unwritten:
                self._write(self._unwritten[0])
                self._unwritten.popleft()
        except OSError as error:
            if not (may_wait or _best_effort.get()):
                self._unwritten.pop()
                why = f"cannot write the ledger {self.path}: {error.strerror}"
                raise CannotJudge(why) from error

    def _write(self, line: bytes) -> None:
        file = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        with open(file, "ab") as stream:
            size = os.fstat(file).st_size
            torn = size and os.pread(file, 1, size - 1) != b"\n"
            stream.write(b"\n" * torn + line)

    @contextmanager
    def best_effort(self) -> Iterator[None]:
        """Within the block, this thread's `open` succeeds even on a full disk.

        Use it to record objects that exist already, and those that clean-up itself needs.
        """
        token = _best_effort.set(True)
        try:
            yield
        finally:
            _best_effort.reset(token)

    def identify(self, identity: dict[str, str]) -> None:
        with self._lock:
            self.identity = identity
            self._append({"identity": dict(identity)})

    def open(
        self, kind: str, name: str, /, *, scope: Scope, check: str = "", **data: JsonValue
    ) -> Entry:
        with self._lock:
            self._count += 1
            fields: dict[str, JsonValue] = {"scope": scope, "kind": kind, "name": name}
            self._append({"open": self._count, **fields, "check": check, "data": data})
            entry = self._open[self._count] = Entry(self._count, scope, kind, name, check, data)
        return entry

    def note(self, entry: Entry, /, **data: JsonValue) -> None:
        """Adds what was learnt after the create, such as an id."""
        with self._lock:
            entry.data.update(data)
            self._append({"note": entry.number, "data": data}, may_wait=True)

    def close(self, entry: Entry) -> None:
        """The thing was seen to be gone, or was never made."""
        with self._lock:
            if self._open.pop(entry.number, None):
                self._append({"close": entry.number}, may_wait=True)

    def is_open(self, entry: Entry) -> bool:
        return entry.number in self._open

    def entries(self, scope: Scope | None = None, check: str | None = None) -> list[Entry]:
        """The open entries, newest first."""
        with self._lock:
            return [
                entry
                for entry in reversed(self._open.values())
                if (check is None or check == entry.check) and scope in (None, entry.scope)
            ]
