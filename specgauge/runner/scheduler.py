"""Runs checks: the pooled ones side by side, the exclusive ones alone."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, Protocol

from specgauge.base import threads
from specgauge.base.errors import Interrupted
from specgauge.checking.context import Context
from specgauge.checking.judge import Stop
from specgauge.checking.session import Session
from specgauge.definition.checks import Check
from specgauge.reports.model import CheckRecord, Finding
from specgauge.runner.removal import remove_from_target

_RETRIES = 2
"""How often a check is run again when load or chance spoilt it. A failure is never retried."""
_GRACE = 5.0
"""Seconds for checks to notice an interruption before they are left behind."""


class Listener(Protocol):
    """Is told, from the checks' threads, when each check begins and ends."""

    def began(self, check: Check) -> None: ...
    def ended(self, record: CheckRecord) -> None: ...


def not_run(check: Check, why: str) -> CheckRecord:
    findings = [
        Finding(rule=rule, check=check.id, case=check.case, outcome="not-run", got=why)
        for rule in check.rules
    ]
    return CheckRecord(
        id=check.id, title=check.title, rules=check.rules, lane=check.lane, findings=tuple(findings)
    )


def run_check(
    session: Session[Any, Any], check: Check, cleaning: Callable[[Check], None] = lambda _: None
) -> tuple[CheckRecord, bool]:
    """Runs one check and cleans up after it. Also says whether it is worth another try."""
    started = datetime.now(UTC)
    context: Context = session.context(check)
    with context.concluding():
        context.raise_if_stopped()
        if lost := session.run.lost:
            context.blocked(lost[0], by=lost[1])
        if check.slow and session.run.options.quick:
            context.not_observed("--quick leaves it out")
        context.need(check.needs, check.hooks)
        if check.body:
            check.body(context)
    cleaning(check)
    clean_up_check(session, context)
    return record_of(context, started), context.worth_retrying and not context.failed()


def clean_up_check(session: Session[Any, Any], context: Context) -> None:
    context.cleaning = True
    _unwind(context)
    run = session.run
    # After an interruption or a loss, everything is removed at the end of the run.
    busy = context.ledger.entries("target", context.check.id)
    if busy and not (run.stopping.is_set() or run.lost or run.target.restarting):
        context.journal.add("step", "clean up")
        remove_from_target(session, context, context.check.id)
        _unwind(context)


def _unwind(context: Context) -> None:
    try:
        context.exits.close()
    except (Stop, Interrupted) as stop:
        context.journal.add("note", "while winding up", got=str(stop))
    except Exception as error:
        context.abandon("error", f"while winding up: {type(error).__name__}: {error}")


def record_of(context: Context, started: datetime) -> CheckRecord:
    check = context.check
    return CheckRecord(
        id=check.id,
        title=check.title,
        rules=check.rules,
        lane=check.lane,
        started=started,
        seconds=context.journal.elapsed(),
        findings=context.findings(),
        journal=context.journal.events(),
    )


def run_checks(
    session: Session[Any, Any], checks: Sequence[Check], listener: Listener | None = None
) -> list[CheckRecord]:
    """One record for each check, in the order given."""
    records: dict[str, CheckRecord] = {}
    ordered = sorted(checks, key=lambda check: check.order)
    alone = [check for check in ordered if check.lane == "exclusive"]
    jobs = session.run.options.jobs or session.jobs
    for lane, width in (
        *(([check], 1) for check in alone if check.order < 0),
        ([check for check in ordered if check.lane == "pooled"], jobs),
        *(([check], 1) for check in alone if check.order >= 0),
    ):
        for tries_left in range(_RETRIES, -1, -1):
            lane = _run_lane(session, lane, width, records, listener, last=not tries_left)
            # Two checks can still exceed a quota, so the last try is alone unless that takes long.
            single = tries_left == 1 and not any(check.slow for check in lane)
            width = 1 if single else max(width // 4, 1)
    return [records.get(check.id) or not_run(check, "the run was interrupted") for check in checks]


def _run_lane(
    session: Session[Any, Any],
    checks: Sequence[Check],
    width: int,
    records: dict[str, CheckRecord],
    listener: Listener | None,
    last: bool,
) -> list[Check]:
    """Returns the checks that are to be tried again."""
    again, stopping = list[Check](), session.run.stopping
    idle = [it for it in checks if it.idle and width > 1 and not session.run.options.jobs]
    shared = deque(it for it in checks if it not in idle)
    # A listener need not care about clean-up.
    cleaning = getattr(listener, "cleaning", lambda _: None)
    crashes: list[BaseException] = []
    failures = threads.failures()

    def work(queue: deque[Check]) -> None:
        try:
            while not stopping.is_set() and threads.failures() == failures:
                try:
                    check = queue.popleft()
                except IndexError:
                    return
                if listener:
                    listener.began(check)
                records[check.id], retry = run_check(session, check, cleaning)
                if retry and not last:
                    again.append(check)
                elif listener:
                    listener.ended(records[check.id])
        except BaseException as error:
            shared.clear()
            crashes.append(error)

    workers = []
    # Those that did start must end before clean-up begins.
    with suppress(threads.NoThread):
        for queue in [deque([it]) for it in idle] + [shared] * min(width, len(shared)):
            workers.append(threads.in_background(partial(work, queue)))
    deadline = float("inf")
    while wait(workers, 0.1).not_done and time.monotonic() < deadline:
        if stopping.is_set():
            deadline = min(deadline, time.monotonic() + _GRACE)
    if crashes:
        raise crashes[0]
    if threads.failures() > failures:
        raise threads.NoThread
    return again
