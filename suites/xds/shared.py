"""What the checks of one run share."""

from dataclasses import dataclass

from specgauge.suites.xds.backends import Backends
from specgauge.suites.xds.launch import Adapter


@dataclass(frozen=True)
class Shared:
    adapter: Adapter
    backends: Backends
