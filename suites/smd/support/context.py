"""What an SMD check works with: names of its own, requests, and the state read back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from specgauge import CannotJudge, Check, Consent, Context, Run
from specgauge.checking.journal import Journal
from specgauge.reports.model import EventKind
from specgauge.suites.smd.support import calls
from specgauge.suites.smd.support.address_pool import Pool
from specgauge.suites.smd.support.calls import Bmc, Body, Call, Nic, Node
from specgauge.suites.smd.support.namespace import Namespace
from specgauge.suites.smd.support.reader import Reader, batches
from specgauge.suites.smd.support.records import (
    COMPONENT,
    COMPONENT_ENDPOINT,
    ENDPOINT,
    FRU,
    GROUP,
    HISTORY,
    INTERFACE,
    LOCATION,
    LOCK,
    MEMBERSHIP,
    PARTITION,
    SUBSCRIPTION,
    Group,
    Interface,
    Kind,
    Lock,
    Membership,
    Named,
    Ref,
    State,
    described,
    differences,
    listed,
)
from specgauge.suites.smd.support.replies import FORM, NO_ROUTE, Answer
from specgauge.suites.smd.support.shared import SharedState
from specgauge.suites.smd.support.timeouts import READY_AFTER_RESTART

T = TypeVar("T")
R = TypeVar("R", bound=Named)

SET_UP = (
    *FORM,
    *("smd.post.*", "smd.patch.merges", "smd.members.post-adds", "smd.endpoint.*-post-created"),
    *("smd.*.stores", "smd.subscription.creates"),
)
"""The rules whose failure explains a failed set-up."""


class _RedactingJournal(Journal):
    """A faulty server can answer a question about our record with someone else's."""

    def __init__(self, namespace: Namespace) -> None:
        super().__init__()
        self._namespace = namespace
        self.aside = False
        """Calls are recorded as notes, because they are no part of the check's story."""

    def add(
        self,
        kind: EventKind,
        title: str,
        *,
        sent: str = "",
        status: str = "",
        got: str = "",
        seconds: float = 0.0,
    ) -> None:
        got = self._namespace.redacted(got) if kind == "call" else got
        kind = "note" if self.aside else kind
        super().add(kind, title, sent=sent, status=status, got=got, seconds=seconds)


class Smd(Context):
    """The context of one SMD check."""

    def __init__(self, run: Run, check: Check, shared: SharedState) -> None:
        super().__init__(run, check)
        self.shared, self.namespace = shared, shared.namespace
        self.journal = self._journal = _RedactingJournal(self.namespace)
        self.reader = Reader(self, shared.client, self.namespace)
        self.current_locks: dict[str, Lock] = {}
        """As last read, if the check has written nothing since. Clean-up need not ask again."""
        self._claimed: dict[Kind, dict[str, None]] = {}
        self._made: list[Ref] = []
        self._ledger_owner = check.id

    # Names. Each is seen to be free, and goes into the ledger, before a check can use it.

    def claim(self, kind: Kind, names: Iterable[str], checked: bool = False) -> None:
        claimed = self._claimed.setdefault(kind, {})
        checked |= kind is COMPONENT and self.shared.slot_was_empty
        for batch in batches([name for name in dict.fromkeys(names) if name not in claimed]):
            if not checked and self.reader.present(kind, batch):
                raise CannotJudge(f"a {kind.noun} name drawn for this run is in use: run again")
            self.raise_if_stopped()
            title, owner = listed(batch, 3), self._ledger_owner
            self.ledger.open(kind.noun, title, scope="target", check=owner, names=list(batch))
            claimed.update(dict.fromkeys(batch))

    def keep_until_the_end(self) -> None:
        """What this check creates from now on is removed when the run ends, not with the check."""
        self._ledger_owner = "bystanders"

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For requests on behalf of the whole run. It is chance which check sends them."""
        self._journal.aside = True
        try:
            yield
        finally:
            self._journal.aside = False

    def _take(self, pool: Pool[T]) -> T:
        with self.aside():
            return pool.take(self.reader)

    def new_ip(self) -> str:
        return self._take(self.shared.pool.ips)

    def new_nid(self) -> int:
        return self._take(self.shared.pool.nids)

    def new_mac(self) -> str:
        return self._take(self.shared.pool.macs)

    def new_bmc_name(self) -> str:
        return self._take(self.shared.pool.names[ENDPOINT])

    def new_bmc(self) -> Bmc:
        bmc = Bmc(self.new_bmc_name(), self.new_ip())
        self.claim(ENDPOINT, [bmc.xname], checked=True)
        return bmc

    def new_bmc_pair(self) -> tuple[Bmc, Bmc]:
        """The first name is the start of the second."""
        first = self.new_bmc()
        second = Bmc(f"{first.xname}0", self.new_ip())
        self.claim(ENDPOINT, [second.xname])
        return first, second

    def new_nodes(self, count: int, bmc: Bmc | None = None) -> list[Node]:
        """Not yet created: n0, n1 and so on of `bmc`, or else n1, n10, n11 and so on of a new one.

        There the first name is the start of the next ones, which catches a match by prefix.
        """
        parent = bmc.xname if bmc else self.new_bmc_name()
        numbers = range(count) if bmc else [1, *range(10, 9 + count)]
        nodes = [Node(f"{parent}n{number}", self.new_nid()) for number in numbers]
        self.claim(COMPONENT, [node.xname for node in nodes])
        return nodes

    def new_nic(self, owner: Node | Bmc, ips: int = 1) -> Nic:
        """Of several addresses, the first is the start of the second."""
        short = self._take(self.shared.pool.short_ips) if ips > 1 else ""
        pair = [short, f"{short}0"] if short else []
        addresses = (*pair, *(self.new_ip() for _ in range(ips - len(pair))))
        nic = Nic(self.new_mac(), owner.xname, addresses)
        self.claim(INTERFACE, [nic.mac], checked=True)
        return nic

    def new_group(self, kind: Kind = GROUP) -> Ref:
        """The name of a group or a partition."""
        if kind is PARTITION:
            self.need_collection(PARTITION)
        group = Ref(kind, self._take(self.shared.pool.names[kind]))
        self.claim(kind, [group.name], checked=True)
        return group

    def new_serial(self, node: Node) -> str:
        """The serial number of a new part for the node's place in the hardware inventory."""
        serial = self.namespace.label(self.run.number())
        self.claim(LOCATION, [node.xname])
        for kind, name in ((FRU, serial), (HISTORY, node.xname)):
            if self.has_collection(kind):
                self.claim(kind, [name], checked=True)
        return serial

    def new_subscription(self) -> Ref:
        self.need_collection(SUBSCRIPTION)
        ref = Ref(SUBSCRIPTION, self.namespace.label(self.run.number()))
        self.claim(SUBSCRIPTION, [ref.name], checked=True)
        return ref

    def path_of(self, ref: Ref, parent: str = "") -> str:
        """Of a FRU or subscription that was set up. `parent` replaces its collection's path."""
        for path in self.reader.by_key(ref.kind, [ref.name]):
            return (parent or ref.kind.path) + path.removeprefix(ref.kind.path)
        self.blocked(f"{ref} was set up, but is missing", by=SET_UP)

    # Requests

    def send(self, call: Call, *, probing: bool = False, private: bool = False) -> Answer:
        if not call.is_read:
            self.current_locks = {}
        return self.shared.client.send(self, call, probing=probing, private=private)

    def race(self, racers: Sequence[Call], *, may_shed: bool = False) -> list[Answer]:
        """Sends all at once. It shuffles them, since threads tend to leave a barrier in order."""
        self.current_locks = {}
        places = self.random.sample(range(len(racers)), len(racers))
        answers = self.shared.client.race(self, [racers[place] for place in places], may_shed)
        return [answers[places.index(place)] for place in range(len(racers))]

    def lose_reply(self, call: Call) -> None:
        self.current_locks = {}
        if not self.shared.client.lose_reply(self, call):
            self.not_observed(f"the reply to {call} could not be cut off", retry=True)

    def set_up(self, *steps: Call) -> None:
        for call in steps:
            if not (answer := self.send(call)).ok:
                self.blocked(f"in setting up, {call} was answered {answer}", by=SET_UP)

    def control_write(self, call: Call, by: Sequence[str] = SET_UP) -> None:
        """The control of a refusal: `call` is the same write without the fault."""
        answer = self.send(call)
        self.control(answer.ok, f"with nothing wrong, {call} was answered {answer}", by=by)

    def node(self, **fields: object) -> Node:
        self.create(nodes := self.new_nodes(1), **fields)
        return nodes[0]

    def nodes(self, count: int, bmc: Bmc | None = None) -> list[Node]:
        self.create(nodes := self.new_nodes(count, bmc))
        return nodes

    def create(self, nodes: Sequence[Node], **fields: object) -> None:
        for batch in batches(nodes):
            self.set_up(calls.post_components(*(node.body(**fields) for node in batch)))
        self._made += [node.ref for node in nodes]

    def bmc_component(self) -> Ref:
        """A component that is no node."""
        self.claim(COMPONENT, [xname := self.new_bmc_name()])
        self.set_up(calls.post_components({"ID": xname, "State": "Empty", "Enabled": False}))
        self._made.append(ref := Ref(COMPONENT, xname))
        return ref

    def endpoint(self, bmc: Bmc | None = None, /, **fields: object) -> Bmc:
        bmc = bmc or self.new_bmc()
        self.set_up(calls.post_endpoint(bmc.body(**fields)))
        self._made.append(bmc.ref)
        return bmc

    def interface(self, owner: Node, ips: int = 1, **fields: object) -> Nic:
        nic = self.new_nic(owner, ips)
        self.set_up(calls.post_interface(nic, **fields))
        self._made.append(nic.ref)
        return nic

    def group(self, members: Sequence[Node] = (), kind: Kind = GROUP, /, **fields: object) -> Ref:
        group = self.new_group(kind)
        self.set_up(calls.post_group(group, members, **fields))
        self._made.append(group)
        return group

    def exclusion(self, kind: Kind) -> Body:
        """The fields that make groups exclude each other. Partitions do so by themselves."""
        return {"exclusiveGroup": self.namespace.label(self.run.number())} if kind is GROUP else {}

    def restart(self) -> None:
        self.hook("restart")
        if not self.wait(
            lambda: self.shared.client.is_ready(self), READY_AFTER_RESTART * self.clock.scale
        ):
            self.run.lose(why := "the server did not get ready after the restart hook")
            self.blocked(why)

    # What only some servers have

    def inventory(self, bmc: Bmc, systems: Sequence[Body], *managers: Body) -> Body:
        """An endpoint's body with `Systems`, from which the server makes components by itself.

        It numbers them by position or by name, enables them, and gives them NIDs from 1 up, so
        only a disposable server is left to do that. There the endpoint is also enabled, as
        ochami's are, since writing a disabled one makes its nodes Empty.
        """
        by_position = (f"{bmc.xname}n{position}" for position in range(len(systems)))
        nodes = sorted({*(str(each["uri"]).rpartition("/")[2] for each in systems), *by_position})
        if not self.disposable and len(self.reader.present(COMPONENT, nodes)) < len(nodes):
            self.need(Consent.DISPOSABLE)
        self.claim(COMPONENT, [*nodes, bmc.xname])
        self.claim(COMPONENT_ENDPOINT, [*nodes, bmc.xname], checked=True)
        lists = {"Systems": list(systems), "Managers": list(managers)}
        return bmc.body(Enabled=self.disposable, SchemaVersion=1, **lists)

    def _has(self, extension: str, probe: Callable[[], bool]) -> bool:
        if extension in self.shared.extensions:
            return self.shared.extensions[extension]
        with self.shared.probing:
            if extension not in self.shared.extensions:
                # What the probe makes is no part of the state that the check compares.
                own = self._claimed, self._made
                self._claimed, self._made = {}, []
                try:
                    self.shared.extensions[extension] = probe()
                finally:
                    self._claimed, self._made = own
            return self.shared.extensions[extension]

    def has_systems(self) -> bool:
        def probe() -> bool:
            self.journal.add("note", "find out whether the server reads `Systems`")
            bmc = self.new_bmc()
            [node] = self.nodes(1, bmc)
            nic = self.new_nic(node)
            answer = self.send(calls.post_endpoint(self.inventory(bmc, [calls.system(node, nic)])))
            if any(map(self.reader.exists, (nic.ref, Ref(COMPONENT_ENDPOINT, node.xname)))):
                return True
            if not answer.ok and answer.status not in (400, 422):
                self.blocked(f"a first POST with `Systems` was answered {answer}", by=SET_UP)
            return False

        return self._has("Systems", probe)

    def has_members_put(self) -> bool:
        def probe() -> bool:
            self.journal.add("note", "find out whether the server has PUT of members")
            nodes = self.nodes(1)
            call = replace(calls.put_members(self.group(), nodes), documented=False)
            return self.send(call).status not in NO_ROUTE

        return self._has("members PUT", probe)

    def has_collection(self, kind: Kind) -> bool:
        def probe() -> bool:
            self.journal.add("note", f"find out whether the server has {kind.path}")
            xname = f"{self.namespace.bmc(0)}n0"
            call = Call("GET", kind.path, query={kind.filter: [xname]} if kind.filter else {})
            if kind is LOCK:
                call = calls.lock_status([self.node().xname])
            elif kind is HISTORY:
                # Without this route, a server takes the collection's path for a location's.
                call = Call("GET", Ref(kind, xname).path)
            elif kind is PARTITION:
                call = replace(call, query={kind.filter: [self.namespace.partition(0)]})
            answer = self.send(replace(call, documented=False), private=True)
            if answer.status in NO_ROUTE and (kind is LOCK or not answer.not_found):
                return False
            if kind is LOCK:
                # This stops the check if the server answers for other nodes than the one named.
                self.reader.locks(self.claimed(COMPONENT))
            elif kind is not PARTITION and not kind.keyed:
                # A role that may not delete stops the check here, before anything is created.
                self.send(replace(calls.delete(Ref(kind, xname)), documented=False))
            return True

        return kind is GROUP or self._has(kind.path, probe)

    def need_collection(self, kind: Kind) -> None:
        """A server without a part of the API breaks no rule on it, but is not conformant."""
        if self.has_collection(kind):
            return
        got, rules = f"the server has no {kind.path}", self.run.suite.catalogue.rules
        if all(rules[each].profile == "openapi" for each in self.check.rules):
            self.not_implemented(kind.path.removesuffix("/status"), got, optional=True)
        self.not_applicable(got)

    def need_systems(self) -> None:
        if not self.has_systems():
            self.not_applicable("the server does not read OpenCHAMI's `Systems`")

    def need_members_put(self) -> None:
        if not self.has_members_put():
            self.not_applicable("the server has no PUT of members")

    # The state read back

    def claimed(self, kind: Kind) -> list[str]:
        return list(self._claimed.get(kind, ()))

    def state(self, by_list: bool = False) -> dict[Ref, Named]:
        """Every record that exists under this check's names."""
        state: dict[Ref, Named] = {}
        for kind in self._claimed:
            if kind is not HISTORY:
                state |= self.reader.several(kind, self.claimed(kind), by_list)
        lines = [f"{ref}: {described(state[ref])}" for ref in list(state)[:20]]
        self.journal.add("note", f"read back {len(state)} records", got="\n".join(lines))
        return state

    def baseline(self, by_list: bool = False) -> dict[Ref, Named]:
        """The state before a write. It blocks the check if a record that was set up is missing."""
        state = self.state(by_list)
        if missing := [ref for ref in self._made if ref not in state]:
            self.blocked(f"{listed(missing)}: set up, but missing", by=SET_UP)
        return state

    def get(self, ref: Ref, model: type[R]) -> R | None:
        record = self.reader.one(ref)
        return record if isinstance(record, model) else None

    def existing(self, ref: Ref, model: type[R]) -> R:
        """A record that the set-up made."""
        return self.get(ref, model) or self.blocked(f"{ref} was set up, but is missing", by=SET_UP)

    def members(self, group: Ref) -> list[str]:
        found = self.get(group, Group)
        return list(found.members) if found else []

    def memberships(self, node: Node) -> list[str]:
        """The run's groups and partition that hold a node, by /memberships."""
        found = self.get(Ref(MEMBERSHIP, node.xname), Membership)
        return found.all if found else []

    def ips(self, nic: Nic) -> list[str]:
        found = self.get(nic.ref, Interface)
        return found.ips if found else []

    def require_state(self, expected: State, after: object, found: State | None = None) -> None:
        """`after` says what the server answered."""
        wrong = differences(expected, self.state() if found is None else found)
        outcome = listed(wrong, between="; ") if wrong else "the state is as it should be"
        self.require(not wrong, f"{after}, and {outcome}")

    def require_not_found(self, call: Call, create: Call) -> None:
        """`call` writes to a record that does not exist. As a control, `create` then makes it."""
        before = self.state()
        answer, found = self.send(call), self.state()
        if answer.refused or answer.status in NO_ROUTE:
            self.set_up(create)
            self.control_write(call)
        self.require(answer.not_found, str(answer))
        self.require_state(before, answer, found)
