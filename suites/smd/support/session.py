"""Reaches an SMD, refuses to start unless that is safe, and removes what the checks made."""

from collections.abc import Sequence

from specgauge import CannotJudge, Check, Consent, Identity, Run, Session, Stop
from specgauge.base.secrets import excerpt
from specgauge.suites.smd.support import removal, safety, topology
from specgauge.suites.smd.support.address_pool import AddressPool
from specgauge.suites.smd.support.calls import Call
from specgauge.suites.smd.support.client import READY, Client
from specgauge.suites.smd.support.context import Smd
from specgauge.suites.smd.support.namespace import Namespace
from specgauge.suites.smd.support.records import COMPONENT
from specgauge.suites.smd.support.settings import SmdSettings
from specgauge.suites.smd.support.shared import SharedState
from specgauge.suites.smd.support.throttle import Throttle
from specgauge.suites.smd.support.timeouts import MINUTE

_SECONDS_A_NODE = 0.07


class SmdSession(Session[SmdSettings, Smd]):
    """The SMD suite's side of one run."""

    settings_type = SmdSettings
    removers = removal.REMOVERS
    explains = dict.fromkeys(removers, ("smd.delete.*", "smd.*.deletes", "smd.server.answers"))
    hooks = ("load",)
    jobs = 2

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._namespace = Namespace(self.settings.cabinet, run.id)
        disposable = run.consent >= Consent.DISPOSABLE
        throttle = Throttle(0 if run.options.jobs else self.jobs)
        self._shared = SharedState(
            client=Client(self.settings, self._namespace, disposable, throttle),
            namespace=self._namespace,
            pool=AddressPool(self._namespace),
            add_node=self.settings.add_node,
            shape=self._read_shape(),
        )

    def _read_shape(self) -> topology.Shape | None:
        # `specgauge cleanup`, whose ledger already knows the target, must work without the file.
        if not self.settings.discovery or self.run.ledger.identity:
            return None
        from specgauge.suites.smd.support.discovery import read_shape

        return read_shape(self.settings.discovery)

    def context(self, check: Check) -> Smd:
        return Smd(self.run, check, self._shared)

    def connect(self, smd: Smd) -> Identity:
        client, probe = self._shared.client, f"{self._namespace.bmc(0)}n0"
        try:
            ready = client.send(smd, READY, private=True)
        except Stop as stop:
            raise CannotJudge(f"{stop.why}; check the address, and http against https") from None
        search = Call("GET", COMPONENT.path, query={"id": [probe]}, documented=False)
        answer = client.send(smd, search)
        document = answer.document
        has_list = isinstance(document, dict) and COMPONENT.wrapper in document
        healthy = isinstance(ready.document, dict) and {"code", "message"} <= set(ready.document)
        if not answer.ok or not (has_list or (ready.ok and healthy)):
            form = answer.reply.headers.get("content-type", "no content type").split(";")[0]
            raise CannotJudge(
                f"{self.settings.address} is not an SMD: GET {client.root}{COMPONENT.path} was"
                f" answered {answer.status} ({excerpt(form, 60)}) with no list of components;"
                " check the address and its base path"
            )
        server = ready.reply.headers.get("server", "")
        return Identity(name="SMD", details={"server": server} if server else {})

    def prepare(self, smd: Smd) -> None:
        safety.claim_slot(smd)

    def estimate(self, checks: Sequence[Check]) -> float | None:
        loads = any(rule.startswith("smd.topology.") for check in checks for rule in check.rules)
        shape = self._shared.shape
        seconds = shape.size * _SECONDS_A_NODE if loads and shape else 0.0
        if any(check.slow for check in checks):
            seconds = max(seconds, self.run.clock.real(1.5 * MINUTE))
        return seconds if seconds > 30 else None

    def close(self) -> None:
        self._shared.client.close()
