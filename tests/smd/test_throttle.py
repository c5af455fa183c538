import threading

import pytest

from specgauge.suites.smd.support import throttle
from specgauge.suites.smd.support.throttle import Throttle


def entering(gate, places):
    entered = threading.Event()

    def enter():
        with gate.taking(places):
            entered.set()

    threading.Thread(target=enter, daemon=True).start()
    return entered


@pytest.mark.parametrize(("held", "wanted"), [(2, 1), (1, 2)])
def test_a_request_or_race_waits_for_its_places(monkeypatch, held, wanted):
    monkeypatch.setattr(throttle, "_PATIENCE", 60)
    gate = Throttle(2)

    with gate.taking(held):
        entered = entering(gate, wanted)
        assert not entered.wait(0.05)

    assert entered.wait(30)


@pytest.mark.parametrize("width", [0, 2])
def test_a_request_that_hangs_holds_up_no_other(width):
    gate = Throttle(width)

    with gate.taking(2):
        assert entering(gate, 1).wait(30)
