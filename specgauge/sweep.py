"""Removes what the ledger lists, and says what stays."""

import pkgutil
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from specgauge.context import Context
from specgauge.errors import Interrupted, Leftover, SpecgaugeError, UnknownKind
from specgauge.judge import Stop
from specgauge.ledger import Entry, Ledger
from specgauge.session import Session

Stays = dict[Entry, str]
"""What could not be removed, and why."""

# For each kind of thing made on the harness's own machine, in the order of removal, a function
# that takes the entry and removes the thing or raises.
HOST_REMOVERS = {
    "process": "specgauge.process:end_recorded",
    "container": "specgauge.hardware.engine:remove",
    "network": "specgauge.hardware.engine:remove",
    "image": "specgauge.hardware.engine:remove",
    "mount": "specgauge.hardware.teardown:remove_mounts",
    "loop": "specgauge.hardware.teardown:remove_loop",
    "device": "specgauge.hardware.teardown:release_disk",
    "folder": "specgauge.sweep:remove_folder",
}
HARDWARE = ("container", "network", "image", "mount", "loop", "device")


def _in_order(entries: Sequence[Entry], kinds: Sequence[str]) -> list[Entry]:
    return sorted(entries, key=lambda each: kinds.index(each.kind) if each.kind in kinds else 99)


def _why(error: BaseException) -> str:
    expected = isinstance(error, SpecgaugeError | Stop)
    return str(error) if expected else f"{type(error).__name__}: {error}"


def sweep_target(session: Session[Any, Any], context: Context, check: str | None = None) -> Stays:
    """Removes one check's entries, or all. Removing one may open others, which go too."""
    ledger, stays, silent = context.ledger, Stays(), 0
    context.cleaning = True
    while entries := [each for each in ledger.entries("target", check) if each not in stays]:
        for entry in _in_order(entries, session.removal_order):
            if not ledger.is_open(entry):
                continue
            if silent >= 2:
                stays[entry] = "the target stopped answering"
                continue
            began = time.monotonic()
            try:
                context.carry_on()
                session.remove(context, entry)
            except Interrupted:
                stays[entry] = "clean-up was interrupted"
            except (Exception, Stop) as error:
                stays[entry] = _why(error)
                timed_out = time.monotonic() - began >= context.timeout
                silent = silent + 1 if timed_out and not isinstance(error, Leftover) else 0
            else:
                ledger.close(entry)
                silent = 0
    return {entry: why for entry, why in stays.items() if ledger.is_open(entry)}


def sweep_host(ledger: Ledger, kinds: Sequence[str] = tuple(HOST_REMOVERS)) -> Stays:
    stays = Stays()
    for entry in _in_order(ledger.entries("host"), list(HOST_REMOVERS)):
        if entry.kind not in HOST_REMOVERS:
            stays[entry] = str(UnknownKind())
        elif entry.kind in kinds:
            try:
                pkgutil.resolve_name(HOST_REMOVERS[entry.kind])(entry)
            except Exception as error:
                stays[entry] = _why(error)
            else:
                ledger.close(entry)
    return stays


def remove_folder(entry: Entry) -> None:
    folder = Path(entry.name)
    if not folder.name.startswith("sg-"):
        raise Leftover("it is not a folder that specgauge made")
    # Deleting through a mount would delete a volume's data.
    for partition in psutil.disk_partitions(all=True):
        if Path(partition.mountpoint).is_relative_to(folder.resolve()):
            raise Leftover(f"{partition.mountpoint} is still mounted")
    if folder.exists():
        shutil.rmtree(folder)
