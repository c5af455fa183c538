import threading
from types import SimpleNamespace

import pytest

from specgauge.definition.checks import Check
from specgauge.runner import scheduler


@pytest.mark.parametrize(("given", "together"), [(None, True), (2, False)])
def test_an_idle_check_runs_beside_the_sessions_jobs_but_within_the_users(
    monkeypatch, given, together
):
    all_three = threading.Barrier(3, timeout=30 if together else 0.2)

    def run_check(session, check, cleaning):
        try:
            all_three.wait()
        except threading.BrokenBarrierError:
            return scheduler.not_run(check, "apart"), False
        return scheduler.not_run(check, "together"), False

    monkeypatch.setattr(scheduler, "run_check", run_check)
    run = SimpleNamespace(options=SimpleNamespace(jobs=given), stopping=threading.Event())
    checks = [Check(name, ("s.rule",), idle=name == "c") for name in "abc"]

    records = scheduler.run_checks(SimpleNamespace(run=run, jobs=2), checks)

    assert [it.findings[0].got for it in records] == ["together" if together else "apart"] * 3
