"""When a read that does not get through is the plugin's fault."""

from types import SimpleNamespace

import pytest

from specgauge.checks import Check
from specgauge.context import Context
from specgauge.http import NoReply, Reply
from specgauge.judge import Stop
from specgauge.options import Options
from specgauge.run import Brake, Run
from specgauge.suites.sm import SUITE
from specgauge.suites.sm.client import POLICIES, WIRE, Client


@pytest.mark.parametrize(
    ("tries", "failed"),
    [
        ("silent silent silent", [WIRE]),
        ("busy silent silent", [WIRE]),
        ("busy busy silent", []),
        ("reset reset silent", []),
        ("silent silent busy", []),
    ],
)
def test_one_timeout_on_a_busy_cluster_accuses_nobody(tmp_path, tries, failed):
    answers = iter(tries.split())

    def send(*_, **__):
        if (answer := next(answers)) == "busy":
            return Reply(429, {}, b"")
        raise NoReply(answer, timed_out=answer == "silent")

    target = SimpleNamespace(disposable=False, death=lambda: "")
    ledger = SimpleNamespace(header=SimpleNamespace(run_id="r", workdir=tmp_path, time_scale=1000))
    context = Context(Run(SUITE, Options(), target, ledger, Brake(), print), Check("read"))

    with pytest.raises(Stop):
        Client(context, SimpleNamespace(base_path="", send=send)).call("GET", POLICIES)

    assert context.failed() == failed
    assert context.worth_retrying == (not failed)
