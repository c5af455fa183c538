"""Every way to read a record, and every reply to a write, agrees with what is stored."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from pydantic import JsonValue

from specgauge import Consent, decides
from specgauge.suites.smd.support import calls, inventory_writes, locks, writes
from specgauge.suites.smd.support.calls import Call
from specgauge.suites.smd.support.context import SET_UP, Smd
from specgauge.suites.smd.support.reader import unwrapped
from specgauge.suites.smd.support.records import (
    COMPONENT,
    ENDPOINT,
    GROUP,
    INTERFACE,
    LOCATION,
    LOCK,
    MEMBERSHIP,
    PARTITION,
    Component,
    Endpoint,
    Interface,
    Kind,
    Membership,
    listed,
)
from specgauge.suites.smd.support.replies import NO_ROUTE, record
from specgauge.suites.smd.support.timeouts import CLOCK_TICK
from specgauge.suites.smd.support.writes import HARDWARE, OTHER_HARDWARE, SETTINGS, Scenario

_FILTERS, _AGREES = "smd.list.filters", "smd.read.agrees"

Query = Mapping[str, Sequence[object]]


def _require_selects(smd: Smd, kind: Kind, query: Query, wanted: Sequence[str]) -> None:
    """Asks among the check's own records, so that the size of the site makes no difference."""
    own = smd.claimed(COMPONENT if kind is MEMBERSHIP else kind)
    smd.did(f"list each {kind.noun} with {dict(query)}")
    among = {} if "tag" in query else {kind.filter: own}
    found = sorted(it.name for it in smd.reader.search(kind, **among, **query) if it.name in own)
    smd.require(found == sorted(wanted), f"it gives {listed(found)}, not {listed(wanted)}")


def _change(smd: Smd, *changes: Call) -> None:
    """An index that a write leaves stale, or a cache, shows only after a change."""
    before = smd.state()
    smd.set_up(*changes)
    smd.control(smd.state() != before, "the writes take effect", by=writes.WRITING)


def _component_queries(nodes: Sequence[Component]) -> Iterator[tuple[Query, list[Component]]]:
    for field in ("State", "Flag", "Role", "SubRole", "SoftwareStatus", "Arch", "Class", "Enabled"):
        value = getattr(nodes[0], field)
        word = str(value).lower() if field == "Enabled" else value
        yield {field.lower(): [word]}, [it for it in nodes if getattr(it, field) == value]
    first, second, *_ = by_nid = sorted(nodes, key=lambda it: it.NID or 0)
    states = [first.State, second.State]
    yield {"state": states}, [it for it in nodes if it.State in states]
    both = [it for it in nodes if (it.State, it.Role) == (first.State, second.Role)]
    yield {"state": [first.State], "role": [second.Role]}, both
    yield {"nid_start": [second.NID]}, by_nid[1:]
    yield {"nid_end": [second.NID]}, by_nid[:2]
    yield {"nid_start": [second.NID], "nid_end": [second.NID]}, [second]
    yield {"type": ["NodeBMC"]}, []


@decides(_FILTERS)
def test_filters_of_components(smd: Smd) -> None:
    """Three nodes that differ are listed with each filter, after one of them has changed."""
    first, second, third = nodes = smd.new_nodes(3)
    smd.create([first, second], **HARDWARE, **SETTINGS)
    smd.create([third], **OTHER_HARDWARE, SoftwareStatus="first one", Enabled=smd.disposable)
    groups = [smd.group([first, third], it) for it in (GROUP, PARTITION) if smd.has_collection(it)]
    _change(
        smd,
        calls.patch(second.ref, "StateData", State="On"),
        calls.patch(second.ref, "Role", Role="Service", SubRole="Worker"),
        calls.patch(first.ref, "NID", NID=smd.new_nid()),
        *(calls.delete_member(group, third) for group in groups),
        *(calls.post_member(group, second) for group in groups),
    )

    for query, wanted in _component_queries([smd.existing(it.ref, Component) for it in nodes]):
        _require_selects(smd, COMPONENT, query, [each.name for each in wanted])
    for group in groups:
        members = smd.members(group)
        for kind in (COMPONENT, MEMBERSHIP):
            _require_selects(smd, kind, {group.kind.filter: [group.name]}, members)


@decides(_FILTERS)
def test_filters_of_interfaces(smd: Smd) -> None:
    """Interfaces are listed by their old and their new owners, addresses and networks."""
    node, other = smd.nodes(2)
    bmc, new = smd.bmc_component(), smd.new_ip()
    moved, kept = smd.interface(node, ips=2), smd.interface(other)
    _change(
        smd,
        calls.patch(moved.ref, ComponentID=bmc.name),
        calls.delete_address(moved, moved.ips[0]),
        calls.post_address(kept, new, Network="second"),
    )

    owner_type = smd.existing(moved.ref, Interface).Type
    cases: list[tuple[Query, list[str]]] = [
        ({"ComponentID": [node.xname]}, []),
        ({"ComponentID": [bmc.name, other.xname]}, [moved.mac, kept.mac]),
        ({"Type": ["NodeBMC"]}, [moved.mac] * (owner_type == "NodeBMC")),
        ({"IPAddress": [moved.ips[0]]}, []),
        ({"IPAddress": [moved.ips[1]]}, [moved.mac]),
        ({"IPAddress": [new]}, [kept.mac]),
        ({"Network": ["second"]}, [kept.mac]),
    ]
    for query, wanted in cases:
        _require_selects(smd, INTERFACE, query, wanted)


@decides(_FILTERS, order=-1, idle=True)
def test_filters_by_time(smd: Smd) -> None:
    """Interfaces are listed by a time between their last updates, by the server's own clock."""
    node = smd.node()
    old, new = smd.interface(node), smd.interface(node)
    smd.pause(2 * CLOCK_TICK * smd.clock.scale)
    smd.set_up(calls.patch(new.ref, IPAddresses=calls.addresses([smd.new_ip()])))
    try:
        first, last = (
            datetime.fromisoformat(*_names(_read(smd, it.ref.path), "LastUpdate"))
            for it in (old, new)
        )
    except (TypeError, ValueError):
        smd.blocked("the interfaces have no time in LastUpdate", by="smd.interface.*")
    smd.control((last - first).total_seconds() >= 2, "LastUpdate moves", by="smd.interface.*")
    between = (first + timedelta(seconds=1)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    _require_selects(smd, INTERFACE, {"OlderThan": [between]}, [old.mac])
    _require_selects(smd, INTERFACE, {"NewerThan": [between]}, [new.mac])


@decides(_FILTERS)
def test_filters_of_hardware(smd: Smd) -> None:
    """Locations are listed by the serial number of a part that was swapped out, or in."""
    (node, old), _ = inventory_writes.installed(smd, 2).items()
    _change(smd, calls.post_hardware(calls.hardware(node, new := smd.new_serial(node))))

    _require_selects(smd, LOCATION, {"serialnumber": [old]}, [])
    _require_selects(smd, LOCATION, {"serialnumber": [new]}, [node.xname])


@decides(_FILTERS)
def test_filters_of_endpoints(smd: Smd) -> None:
    """An endpoint is listed by its old and its new FQDN, UUID and MAC address."""
    bmc, _ = (smd.endpoint(**writes.endpoint_fields(smd)) for _ in range(2))
    old = smd.existing(bmc.ref, Endpoint)
    _change(smd, calls.put_endpoint(bmc.body(**writes.endpoint_fields(smd), FQDN=smd.new_ip())))
    new = smd.existing(bmc.ref, Endpoint)

    for field in ("FQDN", "UUID", "MACAddr"):
        values = [getattr(each, field) for each in (old, new)]
        smd.control(all(values) and len(set(values)) == 2, f"its {field} changed", by="smd.put.*")
        for value, wanted in zip(values, ([], [bmc.xname]), strict=True):
            _require_selects(smd, ENDPOINT, {field.lower(): [value]}, wanted)


@decides(_FILTERS, each={"group": GROUP, "partition": PARTITION})
def test_filter_by_tag(smd: Smd, kind: Kind) -> None:
    """Groups are listed by a tag that one has lost, and by one that it has gained."""
    old, new = (smd.namespace.label(smd.run.number()) for _ in range(2))
    changed, kept = (smd.group([], kind, tags=["a", old]) for _ in range(2))
    _change(smd, calls.patch(changed, tags=["a", new]))

    for tags, wanted in (([old], [kept]), ([new], [changed]), ([old, new], [changed, kept])):
        _require_selects(smd, kind, {"tag": tags}, [each.name for each in wanted])


@decides(_FILTERS, needs=Consent.DISPOSABLE, extra=True)
def test_filters_of_locks(smd: Smd) -> None:
    """Nodes in each state are listed by the fields of their lock status."""
    client = locks.Locks(smd)
    client.nodes_in(locks.STATES)

    for field in ("Locked", "Reserved", "ReservationDisabled"):
        for value in (True, False):
            query = {field[0].lower() + field[1:]: [str(value).lower()]}
            smd.did(f"list the lock status with {query}")
            listing = smd.reader.search(LOCK, **query)
            client.stop_if_expired()

            found = sorted(each.name for each in listing if each.name in client.seen)
            wanted = sorted(name for name, it in client.seen.items() if getattr(it, field) == value)
            smd.require(found == wanted, f"it gives {listed(found)}, not {listed(wanted)}")


def _read(smd: Smd, path: str, **query: list[str]) -> JsonValue:
    """None for a record that is not there. The reply may hold the site's records."""
    answer = smd.send(Call("GET", path, query=query), private=True)
    if not answer.ok and not answer.not_found:
        if answer.status in NO_ROUTE:
            smd.not_implemented("some ways to read", f"there is no GET {path}", optional=True)
        smd.blocked(f"GET {path} was answered {answer}", by=SET_UP)
    return answer.document if answer.ok else None


def _names(document: JsonValue, key: str = "") -> list[str]:
    """The texts in a list, in the `key` of an object, or in the `key` of each entry of a list."""
    items = document.get(key) if isinstance(document, dict) else document
    entries = items if isinstance(items, list) else filter(None, [items])
    return sorted(str(it.get(key) if isinstance(it, dict) else it) for it in entries)


def _require_same(smd: Smd, view: str, found: object, stored: object) -> None:
    smd.require(found == stored, f"{view} gives {found}, where the record has {stored}")


@decides(_AGREES)
def test_node_by_nid(smd: Smd) -> None:
    """A node is read by its NID, before and after that is changed, and after it is deleted."""
    node, other = smd.nodes(2)
    nids = [node.nid, smd.new_nid(), smd.new_nid()]
    changes = (
        calls.patch(node.ref, "NID", NID=nids[1]),
        calls.patch_nids({other.xname: other.nid, node.xname: nids[2]}),
        calls.delete(node.ref),
    )

    for change in (None, *changes):
        if change:
            _change(smd, change)
        stored = smd.get(node.ref, Component)
        for nid in nids:
            call = Call("GET", f"{COMPONENT.path}/ByNID/{nid}")
            found = (it := _read(smd, call.path)) and record(smd, call, COMPONENT, it)
            _require_same(smd, str(call), found, stored if stored and nid == stored.NID else None)


@decides(_AGREES, each={"group": GROUP, "partition": PARTITION})
def test_views_of_members(smd: Smd, kind: Kind) -> None:
    """After each write to a group, its members are read in every way that the API has."""
    first, second, third = nodes = smd.nodes(3)
    group, xnames = smd.group([first, second], kind), [node.xname for node in nodes]
    changes = [calls.post_member(group, third), calls.delete_member(group, first)]
    if kind is GROUP and smd.has_members_put():
        changes.append(calls.put_members(group, [first, second]))

    for change in (None, *changes, calls.delete(group)):
        if change:
            smd.did(f"send {change}, and read the members")
            smd.set_up(change)
        stored = smd.reader.one(group)
        members = list(getattr(stored, "members", ()))
        smd.control(bool(stored) == (change != calls.delete(group)), "it took effect", by=SET_UP)

        _require_same(smd, "the list", smd.reader.listed(kind, [group.name]).get(group), stored)
        _require_same(smd, "/members", _names(_read(smd, f"{group.path}/members"), "ids"), members)
        held = smd.reader.listed(MEMBERSHIP, xnames).values()
        holders = [it.name for it in held if isinstance(it, Membership) and group.name in it.all]
        _require_same(smd, "/memberships", sorted(holders), members)
        names = _read(smd, f"{kind.path}/{'labels' if kind is GROUP else 'names'}")
        _require_same(smd, "the list of names", group.name in _names(names), bool(stored))


@decides(
    _AGREES,
    each={
        "node map": inventory_writes.NODE_MAP_PUTS["PUT node map, existing"],
        "power map": inventory_writes.POWER_MAP_PUTS["PUT power map, existing"],
        "hardware": inventory_writes.HARDWARE_POSTS["POST hardware, changed"],
        "component": writes.put_component,
        "endpoint": writes.put_endpoint,
        "interface": writes.PATCHES["interface, all fields"],
    },
)
@decides(
    _AGREES, each={"subscription": inventory_writes.SUBSCRIPTION_PATCHES["add"]}, lane="exclusive"
)
def test_record_and_its_list(smd: Smd, scenario: Scenario) -> None:
    """A record is read by itself and in its list, before and after a write."""
    write = scenario(smd)

    for change in (None, write.call):
        if change:
            smd.set_up(change)
        for ref in (write.ref, *(it for it in write.beside if it.kind.keyed)):
            call = Call("GET", smd.path_of(ref) if ref.kind.keyed else ref.path)
            document = _read(smd, call.path) or smd.blocked(f"{ref} is missing", by=SET_UP)
            alone = {ref: record(smd, call, ref.kind, unwrapped(document))}
            smd.require_state(alone, "it was listed", smd.reader.listed(ref.kind, [ref.name]))


@decides(_AGREES)
def test_some_fields_only(smd: Smd) -> None:
    """A node is listed with each of the options that leave out fields."""
    node = smd.node(**HARDWARE, **SETTINGS)
    stored = smd.existing(node.ref, Component)
    options = {
        "stateonly": ("State", "Flag"),
        "flagonly": ("Flag",),
        "roleonly": ("Role", "SubRole"),
        "nidonly": ("NID",),
    }

    for option, keys in options.items():
        listing = smd.reader.search(COMPONENT, id=[node.xname], **{option: ["true"]})
        found = [getattr(it, key) for it in listing if it.name == node.xname for key in keys]
        _require_same(smd, option, found, [getattr(stored, key) for key in keys])


@decides(_AGREES)
def test_members_within_a_partition(smd: Smd) -> None:
    """A group's members are read within one partition, and within none."""
    nodes = smd.nodes(4)
    partition, _ = smd.group([nodes[0], nodes[3]], PARTITION), smd.group(nodes[1:2], PARTITION)
    group = smd.group(nodes[:3])
    smd.control(smd.members(partition) and smd.members(group), "they have members", by=SET_UP)

    for name, node in ((partition.name, nodes[0]), ("NULL", nodes[2])):
        found = _names(_read(smd, f"{group.path}/members", partition=[name]), "ids")
        _require_same(smd, f"/members?partition={name}", found, [node.xname])


@decides(_AGREES)
def test_addresses_of_an_interface(smd: Smd) -> None:
    """An interface's addresses are read by themselves, before and after they change."""
    nic = smd.interface(smd.node(), ips=2)

    for change in (
        None,
        calls.post_address(nic, smd.new_ip()),
        calls.delete_address(nic, nic.ips[0]),
    ):
        if change:
            _change(smd, change)
        found = _names(_read(smd, f"{nic.ref.path}/IPAddresses"), "IPAddress")
        _require_same(smd, "/IPAddresses", found, smd.ips(nic))


@decides(
    "smd.reply.links-created",
    each={**writes.RECORDS, **writes.MEMBERS, "address": writes.new_address},
)
def test_link_in_a_reply(smd: Smd, scenario: Scenario) -> None:
    """A record is created, and the reply's link is compared with its path."""
    write = scenario(smd)
    body = write.call.body if isinstance(write.call.body, dict) else {}
    part = body.get("id") or body.get("IPAddress")
    path = f"{write.call.path}/{part}" if part else write.ref.path

    answer = smd.send(write.call)

    stored = write.shows(smd.reader.several(write.ref.kind, [write.ref.name]))
    smd.control(answer.ok and stored, f"it is stored: {answer}", by=SET_UP)
    # The document's example for an interface has the id without its collection.
    end = path.removeprefix(INTERFACE.path).lower()
    right = [link.lower().endswith(end) for link in _names(answer.document, "URI")] == [True]
    smd.require(answer.status == 201 and right, str(answer))
    if location := answer.reply.headers.get("location"):
        smd.require(location.lower().endswith(end), f"201, with the Location {location}")


@decides(
    "smd.reply.carries-updated",
    each={"PATCH": writes.patch_endpoint, "PUT": writes.put_endpoint},
)
def test_endpoint_in_a_reply(smd: Smd, scenario: Scenario) -> None:
    """An endpoint is changed, and the reply is compared with what is then stored."""
    write = scenario(smd)

    answer, stored = smd.send(write.call), smd.state()

    smd.control(answer.ok and write.shows(stored), f"it is stored: {answer}", by=writes.WRITING)
    if answer.status != 200:
        smd.not_applicable(f"the answer was {answer}")
    smd.require_state(
        stored, "in the reply", {write.ref: record(smd, write.call, ENDPOINT, answer.document)}
    )
