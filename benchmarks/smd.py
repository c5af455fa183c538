"""The SMD suite's time: on an empty server, beside 20,000 components, and with a large file."""

import json
import resource
import statistics
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from wsgiref.types import StartResponse, WSGIEnvironment

from benchmarks.measure import Bench, Cost, Figure, Unmeasurable, measure, medians, ratio
from specgauge import serve_wsgi
from specgauge.base.address import free_port
from specgauge.definition.reference import Launch
from specgauge.fakes.smd.server import application

PROGRAMS = {
    "smd": "the address of a real SMD that holds nothing; it is written to, as with --live",
    "smd-20000": "the address of a second one, which holds 20,000 components",
    "smd-released": "the `specgauge` command of release 0.1.0, to compare with",
    "smd-nodes": "not a program: the nodes in the larger discovery file (default: 10000)",
}

_SITE = 20_000
_NODES_A_BMC = 4


def figures(bench: Bench) -> Iterator[Figure]:
    with _reference(bench, 0) as empty, _reference(bench, _SITE) as full:
        yield from _suite(bench, "the reference", empty, full)
    if {"smd", "smd-20000"} <= set(bench.programs):
        yield from _suite(bench, "a real SMD", bench.programs["smd"], bench.programs["smd-20000"])
    else:
        yield bench.without("whole suite, a real SMD", "smd", "smd-20000")
    if released := bench.programs.get("smd-released"):
        yield _cpu_for_a_request(bench, released)
    else:
        yield bench.without("CPU for a request, against 0.1.0", "smd-released")
    if released and "smd" in bench.programs:
        runs = [partial(_run, bench, real := bench.programs["smd"])]
        now, then = medians([*runs, partial(_run_released, bench, released, real)], rounds=9)
        yield ratio("a real SMD, against 0.1.0", now.seconds, then.seconds, at_most=1.5)
    else:
        yield bench.without("a real SMD, against 0.1.0", "smd", "smd-released")
    yield from _growth(bench, int(bench.programs.get("smd-nodes", 10_000)))


@contextmanager
def _reference(bench: Bench, nodes: int) -> Iterator[str]:
    listen = f"127.0.0.1:{free_port()}"
    launch = Launch("smd", bench.folder(), options={"seed": str(nodes)})
    with bench.serving(launch.command(listen), listen):
        yield f"http://{listen}"


def _run(bench: Bench, target: str | Path, *flags: str) -> Cost:
    """Without the check that waits for a reservation to expire."""
    return bench.specgauge("run", "smd", target, "--live", "--quick", *flags)


def _run_released(bench: Bench, command: str, target: str) -> Cost:
    out = bench.folder()
    cost = measure([command, "run", "smd", target, "--live", "--out", out], (0, 1))
    if not (out / "report.json").exists():
        raise Unmeasurable(f"{command} wrote no report:\n{cost.output[-2000:]}")
    return cost


def _cpu_for_a_request(bench: Bench, released: str) -> Figure:
    """Of a whole run, with its start and report. The reference counts requests in this process."""
    api, requests = application(Launch("smd", bench.folder())), list[None]()

    def counting(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        requests.append(None)
        return api(environ, start)

    def each_request(run: Callable[[], Cost]) -> float:
        requests.clear()
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run()
        return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / len(requests)

    address = f"http://127.0.0.1:{free_port()}"
    threading.Thread(target=serve_wsgi, args=[counting, address], daemon=True).start()
    runs = partial(_run, bench, address), partial(_run_released, bench, released, address)
    rounds = [[each_request(run) for run in runs] for _ in range(5)]
    now, then = map(statistics.median, zip(*rounds, strict=True))
    return ratio("CPU for a request, against 0.1.0", now, then, at_most=2 / 3)


def _suite(bench: Bench, name: str, empty: str, full: str) -> Iterator[Figure]:
    alone, beside = medians([partial(_run, bench, each) for each in (empty, full)], rounds=3)
    detail = f"{len(alone.report().checks)} checks, {alone.peak_mb:.0f} MB"
    yield Figure(f"whole suite, {name}", alone.seconds, "s", detail=detail)
    yield ratio(f"beside {_SITE:,} components, {name}", beside.seconds, alone.seconds, at_most=1.5)


def _discovery_file(nodes: int) -> str:
    """The old format, in YAML, which is the slowest to read."""
    lines = ["nodes:"]
    for number in range(nodes):
        bmc, position = divmod(number, _NODES_A_BMC)
        lines += [
            f"- name: node{number}",
            f"  nid: {number + 1}",
            f"  xname: x{1000 + bmc // 64}c{bmc // 8 % 8}s{bmc % 8}b0n{position}",
            f"  bmc_mac: 52:54:01:{bmc.to_bytes(3).hex(':')}",
            f"  bmc_ip: 10.1.{bmc // 256}.{bmc % 256}",
            f"  groups: [rack{bmc // 64}]",
            "  interfaces:",
            f"  - mac_addr: 52:54:00:{number.to_bytes(3).hex(':')}",
            f"    ip_addrs: [{{name: management, ip_addr: 10.2.{number // 256}.{number % 256}}}]",
        ]
    return "\n".join(lines)


def _load(bench: Bench, nodes: int) -> Cost:
    folder = bench.folder()
    (folder / "nodes.yaml").write_text(_discovery_file(nodes))
    with _reference(bench, 0) as address:
        target = folder / "target.toml"
        target.write_text(f'address = {json.dumps(address)}\ndiscovery = "nodes.yaml"\n')
        cost = _run(bench, target, "--rule=smd.topology.*")
    outcomes = {rule.outcome for rule in cost.report().rules if ".topology." in rule.id}
    if outcomes != {"pass"}:
        raise Unmeasurable(f"the topology rules did not pass:\n{cost.output[-2000:]}")
    return cost


def _growth(bench: Bench, nodes: int) -> Iterator[Figure]:
    small, large = _load(bench, nodes // 10), _load(bench, nodes)
    name = f"discovery file of {nodes:,} nodes"
    yield ratio(f"{name} against {nodes // 10:,}", large.seconds, small.seconds, at_most=12)
    yield Figure(f"{name}: memory", large.peak_mb, "MB", detail=f"against {small.peak_mb:.0f} MB")
