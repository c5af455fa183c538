"""What the checks of one run share."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from specgauge.suites.smd.client import Client
from specgauge.suites.smd.settings import AddNode
from specgauge.suites.smd.stock import Stock
from specgauge.suites.smd.territory import Territory
from specgauge.suites.smd.topology import Shape


@dataclass(frozen=True)
class Shared:
    client: Client
    territory: Territory
    stock: Stock
    add_node: AddNode | None
    shape: Callable[[], Shape]
    extensions: dict[str, bool] = field(default_factory=dict)
    probing: threading.Lock = field(default_factory=threading.Lock)
