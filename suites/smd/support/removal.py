"""Removes what the ledger lists, knowing nothing but the entry."""

from collections.abc import Callable, Sequence
from functools import partial

from specgauge import Entry, Leftover, Stop
from specgauge.suites.smd.support import calls
from specgauge.suites.smd.support.calls import Call
from specgauge.suites.smd.support.context import Smd
from specgauge.suites.smd.support.reader import BATCH, batches
from specgauge.suites.smd.support.records import (
    COMPONENT,
    HISTORY,
    INTERFACE,
    LOCK,
    REMOVAL_ORDER,
    Interface,
    Kind,
    Lock,
    Ref,
    listed,
)
from specgauge.suites.smd.support.replies import Answer

SLOT = "slot"


def _remove_entry(kind: Kind, smd: Smd, entry: Entry) -> None:
    names = entry.texts("names")
    if kind is LOCK:
        _free(smd, names)
    elif kind is HISTORY:
        _remove_histories(smd, names)
    elif kind.filter and not kind.keyed:
        _remove_listable(smd, kind, entry)
    else:
        _confirm(smd, kind, names, _delete(smd, kind, names))


def _remove_listable(smd: Smd, kind: Kind, entry: Entry) -> None:
    """One list shows that the records of many checks are gone, so their entries wait for it."""
    waiting, names = smd.shared.deleted.setdefault(kind, {}), entry.texts("names")
    if entry in waiting:
        _close_those_gone(smd, kind)
        if not smd.ledger.is_open(entry):
            return
    answers = _delete(smd, kind, names)
    if not (smd.check.rules and all(answer.ok or answer.not_found for answer in answers)):
        _confirm(smd, kind, names, answers)
        return
    waiting[entry] = names
    if sum(map(len, list(waiting.values()))) >= BATCH:
        _close_those_gone(smd, kind)
    raise Leftover(f"{listed(names)}: deleted, but not yet seen to be gone")


def _close_those_gone(smd: Smd, kind: Kind) -> None:
    """An entry with a record that is still there stays open, for the clean-up at the end."""
    waiting = smd.shared.deleted[kind]
    taken = {entry: names for entry in list(waiting) if (names := waiting.pop(entry, None))}
    with smd.aside():
        found = smd.reader.present(kind, [name for names in taken.values() for name in names])
        _require_reachable(smd)
    for entry, names in taken.items():
        if not any(ref.name in names for ref in found):
            smd.ledger.close(entry)


def _delete(smd: Smd, kind: Kind, names: Sequence[str]) -> list[Answer]:
    paths = smd.reader.by_key(kind, names) if kind.keyed else [Ref(kind, it).path for it in names]
    return [smd.send(Call("DELETE", path)) for path in paths]


def _confirm(smd: Smd, kind: Kind, names: Sequence[str], answers: Sequence[Answer]) -> None:
    if answers and (stay := smd.reader.present(kind, names)):
        worst = max(answers, key=lambda answer: answer.status)
        raise Leftover(f"{listed(stay)}: still there after DELETE ({worst})")
    if not all(answer.ok for answer in answers):
        _require_reachable(smd)


def _remove_histories(smd: Smd, xnames: Sequence[str]) -> None:
    for ref in (Ref(HISTORY, xname) for xname in xnames):
        answer = smd.send(calls.delete(ref))
        if smd.reader.history(ref.path, scans=True):
            raise Leftover(f"{ref}: still there after DELETE ({answer})")


def _locks(smd: Smd, xnames: Sequence[str]) -> dict[str, Lock]:
    if smd.current_locks.keys() >= set(xnames):
        return {xname: smd.current_locks[xname] for xname in xnames}
    try:
        return smd.reader.locks(xnames)
    except Stop:
        # A server may refuse the whole question if one of its nodes is gone.
        return smd.reader.locks([ref.name for ref in smd.reader.present(COMPONENT, xnames)])


def _free(smd: Smd, xnames: Sequence[str]) -> None:
    """A server may refuse to delete a node that is held. The lock itself goes with the node."""
    locks = _locks(smd, xnames).values()
    for action, held in (
        ("reservations/remove", [each.name for each in locks if each.Reserved]),
        ("repair", [each.name for each in locks if each.ReservationDisabled]),
        ("unlock", [each.name for each in locks if each.Locked]),
    ):
        if held:
            smd.send(calls.lock_request(f"/locks/{action}", {"ComponentIDs": held}, flexible=True))


def _remove_unlisted(smd: Smd, _: Entry) -> None:
    """Removes what the server made by itself, under names that are not in the ledger."""
    for batch in batches(within_slot(smd) or []):
        macs = [
            each.name
            for each in smd.reader.search(INTERFACE, ComponentID=batch)
            if isinstance(each, Interface) and smd.namespace.has_mac(each.name)
            if each.ComponentID in batch
        ]
        for kind, names in ((INTERFACE, macs), (COMPONENT, batch)):
            _confirm(smd, kind, names, _delete(smd, kind, names))


def within_slot(smd: Smd) -> list[str] | None:
    """The slot's nodes and BMCs. None on a server that has, or allows, no such query."""
    path = f"{COMPONENT.path}/Query/{smd.namespace.slot}"
    call = Call("GET", path, query={"type": ["Node", "NodeBMC"]}, documented=False)
    answer = smd.send(call, probing=True)
    match answer.document:
        case {"Components": list() | None as found} if answer.ok:
            names = [str(each.get("ID")) for each in found or () if isinstance(each, dict)]
            return list(filter(smd.namespace.has_xname, names))
    if answer.status not in (400, 403, 404, 405, 501):
        raise Leftover(f"{call} was answered {answer.status} with no list of components")
    _require_reachable(smd)
    return None


def _require_reachable(smd: Smd) -> None:
    """A gateway that has lost its route answers 404 to everything, which reads as "gone"."""
    query = {"id": [f"{smd.namespace.bmc(0)}n0"]}
    answer = smd.send(Call("GET", COMPONENT.path, query=query, documented=False))
    if not answer.ok:
        raise Leftover(f"the server cannot be reached: a list was answered {answer.status}")


REMOVERS: dict[str, Callable[[Smd, Entry], None]] = {
    **{kind.noun: partial(_remove_entry, kind) for kind in REMOVAL_ORDER},
    SLOT: _remove_unlisted,
}
