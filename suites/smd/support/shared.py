"""What the checks of one run share."""

import threading
from dataclasses import dataclass, field

from specgauge import Entry
from specgauge.suites.smd.support.address_pool import AddressPool
from specgauge.suites.smd.support.client import Client
from specgauge.suites.smd.support.namespace import Namespace
from specgauge.suites.smd.support.records import Kind, State
from specgauge.suites.smd.support.settings import AddNode
from specgauge.suites.smd.support.topology import Shape


@dataclass
class SharedState:
    """The client, the names and the probe results that all checks of a run share."""

    client: Client
    namespace: Namespace
    pool: AddressPool
    add_node: AddNode | None
    shape: Shape | None
    """Of the user's discovery file."""
    extensions: dict[str, bool] = field(default_factory=dict)
    probing: threading.Lock = field(default_factory=threading.Lock)
    bystanders: State = field(default_factory=dict)
    """Records that no check writes to any more, as they were last read."""
    deleted: dict[Kind, dict[Entry, list[str]]] = field(default_factory=dict)
    """Open ledger entries, with their names, whose records are deleted but not yet seen gone."""
    slot_was_empty: bool = False
    """The server listed the slot's nodes at the start, and there were none."""
