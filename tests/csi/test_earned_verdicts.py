"""Circumstances in which a lifecycle rule may neither pass nor fail, or a bug could hide."""

import shutil
import socket
import threading
import time

import pytest
from grpc import StatusCode

from specgauge.base.address import Address
from specgauge.checking.judge import Stop
from specgauge.checking.run_state import StopSignal
from specgauge.definition.checks import Check
from specgauge.definition.options import Options
from specgauge.fakes.csi.driver import Driver
from specgauge.fakes.csi.refusals import Refusal
from specgauge.protos import csi as calls
from specgauge.runner.lifecycle import open_run
from specgauge.suites.csi import SUITE
from specgauge.suites.csi.support import timeouts
from specgauge.suites.csi.support.client import Call
from specgauge.suites.csi.support.host import LocalHost

QUICK = "settle_time = 0.1\nrace_rounds = 1\n"


def unavailable():
    refusal = Refusal("the array is in maintenance")
    refusal.code = StatusCode.UNAVAILABLE
    return refusal


@pytest.mark.parametrize("how", [{"within": 0.05}, {"stuck": "csi.attach.retry"}])
def test_a_lasting_unavailable_blocks_the_rule_in_hand(lab, how, monkeypatch):
    class Down(Driver):
        def get_capacity(self, request):
            raise unavailable()

    monkeypatch.setattr("specgauge.checking.context.DEFAULT_TIMEOUT", 1)
    lab.serve(kind=Down)
    options = Options(lab.out, rules=("csi.attach.retry",), timeout=1)
    with open_run(SUITE, lab.target(), options, StopSignal(), print) as run:
        csi = run.session.context(Check("maintenance", ("csi.attach.retry",)))

        with pytest.raises(Stop, match="in maintenance") as stop:
            csi.call(Call(calls.GET_CAPACITY, calls.GET_CAPACITY.request()), **how)

    assert (stop.value.outcome, csi.failed()) == ("not-observed", [])


def test_a_driver_that_dies_in_a_call_that_is_sent_once_is_blamed_for_that(lab):
    options, get = Options(lab.out, rules=("csi.get.live-group",)), calls.GET_VOLUME_GROUP_SNAPSHOT
    with open_run(SUITE, "fake:dies", options, StopSignal(), print) as run:
        csi = run.session.context(Check("twins", ("csi.get.live-group",)))

        with pytest.raises(Stop, match="went away"):
            csi.at_once([Call(get, get.request())] * 2)

    assert [(it.rule, it.did) for it in csi.findings()] == [
        ("csi.reply.answers", f"call {get.name}")
    ]


def test_a_connection_that_closes_before_the_listener_is_not_the_drivers_answer(lab, monkeypatch):
    listener = socket.create_server(("127.0.0.1", 0))
    dying = Address.parse(f"127.0.0.1:{listener.getsockname()[1]}")

    def die():
        with listener:
            listener.accept()[0].close()
            time.sleep(0.3)

    threading.Thread(target=die, daemon=True).start()
    options, get = Options(lab.out, rules=("csi.get.live-group",)), calls.GET_VOLUME_GROUP_SNAPSHOT
    with (
        open_run(SUITE, "fake", options, StopSignal(), print) as run,
        monkeypatch.context() as patch,
    ):
        csi = run.session.context(Check("once", ("csi.get.live-group",)))
        patch.setattr(csi.shared, "address", lambda service="": dying)

        with pytest.raises(Stop, match="disturbed"):
            csi.once(Call(get, get.request()))


def test_no_rule_on_leaks_passes_when_every_deadline_misses_the_call(lab, monkeypatch):
    monkeypatch.setattr(timeouts, "SHORTEST_DEADLINE", 30)
    monkeypatch.setattr("specgauge.runner.scheduler._RETRIES", 0)
    lab.serve("no-node")

    report = lab.judge("csi.create-volume.retry", "csi.create-volume.no-leak", keys=QUICK)

    assert lab.outcomes(report) == {
        "csi.create-volume.retry": "pass",
        "csi.create-volume.no-leak": "not-observed",
    }


@pytest.mark.parametrize(
    ("mounts", "sees_all", "outcome"),
    [
        (["rw,relatime shared:7", "ro,relatime shared:7"], False, "pass"),
        (["rw,relatime shared:7"], False, "not-observed"),
        (["rw,relatime shared:7"], True, "fail"),
        (["rw,relatime"], False, "fail"),
    ],
)
def test_read_only_is_judged_where_the_driver_runs(lab, monkeypatch, mounts, sees_all, outcome):
    lines = [f"91 30 8:1 /vol /pods/target {each} - ext4 /dev/sda1 rw" for each in mounts]
    monkeypatch.setattr(LocalHost, "mount_lines", lambda *_: (lines, sees_all))
    lab.serve("careless-publish")

    report = lab.judge("csi.publish.read-only")

    assert lab.outcomes(report) == {"csi.publish.read-only": outcome}


def test_a_driver_that_formats_at_each_stage_is_not_taken_for_one_out_of_reach(lab):
    class Formats(Driver):
        def stage(self, volume, path, wanted):
            shutil.rmtree(self.state / "pool" / "volumes" / volume.id)
            self.backend.create_volume(volume, None)
            super().stage(volume, path, wanted)

    lab.serve(kind=Formats)

    report = lab.judge("csi.history.mount", keys=QUICK)

    assert lab.outcomes(report) == {"csi.history.mount": "fail"}
