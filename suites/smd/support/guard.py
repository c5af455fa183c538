"""Refuses every request that could touch what is not the run's own.

SMD takes a DELETE with an empty id or with a query for a DELETE of the whole collection. So the
guard works from an allow-list: a write must have one of a few forms, with the run's names in it.
Likewise, a lock request that names no component acts on the whole site.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from specgauge import CannotJudge
from specgauge.checking.http import NO_BODY
from specgauge.suites.smd.support.calls import Call
from specgauge.suites.smd.support.namespace import FIRST_NID, Namespace
from specgauge.suites.smd.support.records import (
    COMPONENT,
    COMPONENT_ENDPOINT,
    ENDPOINT,
    GROUP,
    HISTORY,
    INTERFACE,
    KINDS,
    LOCATION,
    NODE_MAP,
    PARTITION,
    POWER_MAP,
    SUBSCRIPTION,
)

_PATH = re.compile(r"(/[A-Za-z0-9][A-Za-z0-9:._-]*)+")
_CREATING = {
    kind.path
    for kind in (
        *(COMPONENT, ENDPOINT, INTERFACE, GROUP, PARTITION),
        *(NODE_MAP, POWER_MAP, LOCATION, SUBSCRIPTION),
    )
}
_BULK_PARTS = ("StateData", "FlagOnly", "Enabled", "SoftwareStatus", "Role")
_LOCK_ACTIONS = ("lock", "unlock", "repair", "disable", "status", "reservations")
# For each operation that acts on a list of components, the key of that list.
_SELECTORS = {
    **{f"PATCH {COMPONENT.path}/Bulk{part}": "ComponentIDs" for part in _BULK_PARTS},
    **{f"POST /locks/{action}": "ComponentIDs" for action in _LOCK_ACTIONS},
    "POST /locks/reservations/remove": "ComponentIDs",
    "POST /locks/service/reservations": "ComponentIDs",
    "POST /locks/reservations/release": "ReservationKeys",
    "POST /locks/service/reservations/release": "ReservationKeys",
    "POST /locks/service/reservations/renew": "ReservationKeys",
    "POST /locks/service/reservations/check": "DeputyKeys",
}
_LOCK_OPTIONS = {"ProcessingModel", "ReservationDuration"}
_LOCK_FILTERS = ("Partition", "Group", "NID")
_KNOWN = ("/locks", "/Subscriptions", *(kind.path for kind in KINDS))
_CONDITIONS = {"If-Match", "If-None-Match"}


class Unsafe(CannotJudge):
    """A request that was not sent."""


class Guard:
    """Decides whether a request is safe to send to a server that others use."""

    def __init__(
        self,
        namespace: Namespace,
        add_node: tuple[str, str] | None = None,
        may_enable: bool = False,
    ) -> None:
        """`add_node` is the method, and a pattern for the path, of the target file's own call."""
        self._namespace, self._add_node, self._may_enable = namespace, add_node, may_enable
        # Most keys and values of a body come again and again.
        self._is_harmless = lru_cache(4096, typed=True)(self._judge)
        self._owns: dict[str, Callable[[str], bool]] = {
            COMPONENT.path: namespace.has_xname,
            ENDPOINT.path: namespace.has_xname,
            COMPONENT_ENDPOINT.path: namespace.has_xname,
            INTERFACE.path: namespace.has_mac,
            NODE_MAP.path: namespace.has_xname,
            POWER_MAP.path: namespace.has_xname,
            LOCATION.path: namespace.has_xname,
            HISTORY.path: namespace.has_xname,
            GROUP.path: lambda name: namespace.has_label(name) or namespace.has_partition(name),
            PARTITION.path: namespace.has_partition,
        }

    def check(self, call: Call) -> None:
        if objection := next(self._objections(call), ""):
            raise Unsafe(f"{call} is not safe to send: {objection}")

    def _objections(self, call: Call) -> Iterator[str]:
        if not _PATH.fullmatch(call.path):
            yield "its path has an empty step, or a character that a server could act on"
        if set(call.headers) - _CONDITIONS:
            yield "it has a header other than a precondition"
        if call.method in ("GET", "HEAD"):
            return
        if call.method not in ("POST", "PUT", "PATCH", "DELETE"):
            yield "its method is unknown"
        if call.query:
            yield "a write may have no query"
        if selector := _SELECTORS.get(str(call)):
            if not self._selects_own(call, selector):
                yield f"its {selector} must list nodes of this run, and nothing else may select any"
        elif not self._aims_at_own(call):
            yield "its path does not name one record of this run"
        if call.method == "DELETE" and call.body is not NO_BODY:
            yield "a DELETE may have no body"
        if isinstance(call.body, bytes):
            if re.search(rb"[^{\[ ]", call.body):
                yield "a body that is not JSON may hold only opening brackets"
        elif call.body is not NO_BODY:
            yield from self._objections_to("", call.body)
        if call.path.startswith(SUBSCRIPTION.path) and not self._is_quiet(call.body):
            yield "the site's own nodes could set off its triggers"

    def _selects_own(self, call: Call, selector: str) -> bool:
        body = call.body
        if not isinstance(body, dict) or not isinstance(entries := body.get(selector), list):
            return False
        # SMD matches keys in any case, so a second spelling could empty the list.
        others = {key for key in body if key != selector}
        # A server could take a filter as an alternative to the ids, so it must be the run's too.
        filters = {key for key in _LOCK_FILTERS if self._may_enable and body.get(key)}
        if others - _LOCK_OPTIONS - filters and call.path.startswith("/locks/"):
            return False
        if selector.lower() in map(str.lower, others):
            return False
        if selector != "ComponentIDs":
            if not all(
                isinstance(it, dict) and set(it) == {"ID", "Key"} and it["Key"] for it in entries
            ):
                return False
            entries = [each["ID"] for each in entries]
        return bool(entries) and all(self._namespace.has_node(str(each)) for each in entries)

    def _is_quiet(self, body: object) -> bool:
        if self._may_enable or not isinstance(body, dict):
            return True
        plain = set(body) <= {"Op", "Subscriber", "Url", "SoftwareStatus"}
        return plain and all(map(self._namespace.has_label, body.get("SoftwareStatus", ())))

    def _aims_at_own(self, call: Call) -> bool:
        method, path = call.method, call.path
        if path in _CREATING:
            return method == "POST"
        if path in self._namespace.adopted:
            return True
        if path == f"{COMPONENT.path}/BulkNID":
            return method == "PATCH"
        for collection, owns in self._owns.items():
            if path.startswith(f"{collection}/"):
                name, *rest = path.removeprefix(f"{collection}/").split("/")
                if owns(name):
                    return self._is_own_part(collection, method, rest)
        return self._is_add_node(call)

    def _is_own_part(self, collection: str, method: str, rest: list[str]) -> bool:
        match rest:
            case []:
                return True
            case ["members", xname] if collection in (GROUP.path, PARTITION.path):
                return self._namespace.has_xname(xname)
            case ["IPAddresses", ip] if collection == INTERFACE.path:
                return self._namespace.has_ip(ip)
        return method != "DELETE" and not self._namespace.foreign_names("/".join(rest))

    def _is_add_node(self, call: Call) -> bool:
        if (
            not self._add_node
            or call.method == "DELETE"
            or self._namespace.foreign_names(call.path)
        ):
            return False
        # The records of the known collections are not the target file's to choose.
        known = any(f"{call.path}/".lower().startswith(f"{it}/".lower()) for it in _KNOWN)
        method, pattern = self._add_node
        return not known and call.method == method and bool(re.fullmatch(pattern, call.path))

    def _objections_to(self, key: str, value: object) -> Iterator[str]:
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from self._objections_to("", name)
                yield from self._objections_to(name, inner)
        elif isinstance(value, list | tuple):
            for inner in value:
                yield from self._objections_to(key, inner)
        elif not self._is_harmless(key, value):
            yield f"its {key or 'body'} is outside the test range, or switches something on"

    def _judge(self, key: str, value: object) -> bool:
        """Whether a single value is harmless under this key."""
        key, own, text = key.lower().replace("_", ""), self._namespace, str(value)
        if key == "password" and self._may_enable and own.has_label(text):
            return True  # It opens nothing, and only a disposable server is left to store it.
        if "password" in key or key == "rediscoveronupdate":
            return not value
        if key == "enabled":
            return self._may_enable or not value
        if key == "key":
            return True  # A reservation's, which only the run's own requests can have been given.
        if key == "url":
            host = re.fullmatch(r"http://([^/.]+)\.invalid/[a-z/]*", text)
            return bool(host and own.has_label(host[1]))
        if key in ("subscriber", "serialnumber"):
            return own.has_label(text)
        if key == "nid":
            return text.isdecimal() and (int(text) >= FIRST_NID or (self._may_enable and not value))
        if key in ("id", "ids", "componentid", "componentids", "xname", "poweredby"):
            return own.has_xname(text) or own.has_mac(text)
        if key in ("mac", "macaddr", "macaddress"):
            return own.has_mac(text)
        if key == "domain":
            return text.endswith(".invalid") and own.has_label(text.removesuffix(".invalid"))
        if key == "hostname" and "." not in text and (own.has_label(text) or own.has_xname(text)):
            return True
        if key == "fqdn" and (name := re.fullmatch(r"([^.]+)\.([^.]+)\.invalid", text)):
            return all(map(own.has_label, name.groups()))
        if key in ("ip", "ipaddr", "ipaddress", "fqdn", "hostname"):
            return own.has_ip(text)
        if re.search("label|group|partition", key):
            return own.has_label(text) or own.has_partition(text)
        if key == "name" and re.fullmatch(r"p[0-9.]+", text, re.I):
            return own.has_partition(text)
        return not own.foreign_names(text)
