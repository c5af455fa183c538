"""What the tests of several suites share."""

import json
import sys
import time

SPECGAUGE = (sys.executable, "-m", "specgauge")


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def outcomes(report):
    return {rule.id: rule.outcome for rule in report.rules if rule.outcome != "not-run"}


def step(operation, **arguments):
    return {"operation": operation, "arguments": arguments}


def replay_file(folder, suite, target, rule, steps):
    file = folder / "steps.json"
    header = {"replay": 1, "suite": suite, "target": target, "rule": rule, "seed": 1}
    file.write_text(json.dumps({**header, "steps": steps}))
    return file
