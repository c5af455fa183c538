"""What an xDS check works with: a fresh client, in one of three roles."""

from collections.abc import Callable
from typing import TypeVar

from specgauge.checks import Check
from specgauge.run import Run
from specgauge.suites.xds.channel import Channel
from specgauge.suites.xds.protocol import Hello
from specgauge.suites.xds.scene import Bootstrap, Scene
from specgauge.suites.xds.serving import Server
from specgauge.suites.xds.shared import Shared
from specgauge.suites.xds.waiting import Waiting
from specgauge.suites.xds.watchers import Watchers

S = TypeVar("S", bound=Scene)


class Xds(Waiting):
    """A check starts one client. Its arguments are the primary's server features."""

    def __init__(
        self, run: Run, check: Check, shared: Callable[[], Shared], hello: Hello | None
    ) -> None:
        super().__init__(run, check)
        self._shared, self._hello = shared, hello

    @property
    def has_callbacks(self) -> bool:
        return self._hello is not None and "watch" in self._hello.capabilities

    def scene(self, role: type[S], bootstrap: Bootstrap) -> S:
        needed = {Watchers: "watch", Server: "serve"}.get(role)
        if needed and self._hello and needed not in self._hello.capabilities:
            self.not_observed(f"it needs an adapter with the capability '{needed}'")
        return role(self, self._shared(), bootstrap)

    def channel(self, *features: str) -> Channel:
        """One that has made no RPC yet."""
        return self.scene(Channel, Bootstrap(features))

    def working_channel(self, *features: str) -> Channel:
        channel = self.channel(*features)
        channel.connect()
        return channel

    def watchers(self, *features: str) -> Watchers:
        return self.scene(Watchers, Bootstrap(features))

    def server(self, *features: str) -> Server:
        return self.scene(Server, Bootstrap(features))
