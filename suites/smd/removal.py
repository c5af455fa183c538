"""Removes what the ledger lists, knowing nothing but the entry."""

from collections.abc import Sequence

from specgauge.errors import Leftover, UnknownKind
from specgauge.ledger import Entry
from specgauge.suites.smd import calls
from specgauge.suites.smd.calls import Call
from specgauge.suites.smd.context import Smd
from specgauge.suites.smd.reader import batches
from specgauge.suites.smd.records import (
    COMPONENT,
    INTERFACE,
    REMOVAL_ORDER,
    Interface,
    Kind,
    Ref,
    listed,
)

_KINDS = {kind.noun: kind for kind in REMOVAL_ORDER}
SLOT = "slot"
ORDER = (*_KINDS, SLOT)


def remove(smd: Smd, entry: Entry) -> None:
    if entry.kind == SLOT:
        _remove_strays(smd)
    elif entry.kind in _KINDS:
        _remove(smd, _KINDS[entry.kind], entry.texts("names"))
    else:
        raise UnknownKind


def _remove(smd: Smd, kind: Kind, names: Sequence[str]) -> None:
    answers = {name: smd.send(calls.delete(Ref(kind, name))) for name in names}
    if stay := smd.reader.present(kind, names):
        raise Leftover(f"{listed(stay)}: still there after DELETE ({answers[stay[0].name]})")
    if not all(answer.ok for answer in answers.values()):
        _require_reachable(smd)


def _remove_strays(smd: Smd) -> None:
    """What the server made by itself under names that no check foresaw."""
    for batch in batches(within_slot(smd)):
        macs = [
            each.name
            for each in smd.reader.search(INTERFACE, ComponentID=batch)
            if isinstance(each, Interface) and smd.territory.has_mac(each.name)
            if each.ComponentID in batch
        ]
        _remove(smd, INTERFACE, macs)
        _remove(smd, COMPONENT, batch)


def within_slot(smd: Smd) -> list[str]:
    """Empty too on a server that has, or allows, no such query."""
    path = f"{COMPONENT.path}/Query/{smd.territory.slot}"
    call = Call("GET", path, query={"type": ["Node", "NodeBMC"]}, documented=False)
    answer = smd.send(call, probing=True)
    match answer.document:
        case {"Components": list() | None as found} if answer.ok:
            names = [str(each.get("ID")) for each in found or () if isinstance(each, dict)]
            return list(filter(smd.territory.has_xname, names))
    if answer.status not in (400, 403, 404, 405, 501):
        raise Leftover(f"{call} was answered {answer.status} with no list of components")
    _require_reachable(smd)
    return []


def _require_reachable(smd: Smd) -> None:
    """A gateway that has lost its route answers 404 to everything, which reads as "gone"."""
    query = {"id": [f"{smd.territory.bmc(0)}n0"]}
    answer = smd.send(Call("GET", COMPONENT.path, query=query, documented=False))
    if not answer.ok:
        raise Leftover(f"the server cannot be reached: a list was answered {answer.status}")
