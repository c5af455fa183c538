"""A run on a site's server leaves it as it was, and keeps its records out of the report."""

import json
import re
import runpy
import signal
import tomllib
from pathlib import Path

import pytest
from support import outcomes
from werkzeug.wrappers import Request, Response

from specgauge.base.errors import CannotJudge
from specgauge.definition.checks import Consent
from specgauge.fakes.smd import REFERENCE
from specgauge.suites.smd.support.namespace import FIRST_NID
from specgauge.targets.ledger import Ledger

ROOT = Path(__file__).parents[2]
QUICK = "smd.component.get-flat"
SITE = re.compile(r"x1000c|52:54:00|525400|10\.0\.0\.|compute nodes|site-secret|bmc\.site")


def with_site(served):
    bmc = {"ID": "x1000c0s0b0", "FQDN": "bmc.site.invalid", "Password": "site-secret"}
    served.post("/Inventory/RedfishEndpoints", bmc)
    return served.inventory()


def rules_missing_from_the_table_of_writes(report):
    """Compares the table behind docs/smd-writes.md with the requests in the checks' journals."""
    calls = {
        (rule, event.title.replace("/hsm/v2", ""))
        for check in report.checks
        for rule in check.rules
        for event in check.journal
    }
    for name, entry in tomllib.loads((ROOT / "tools/smd_writes.toml").read_text()).items():
        pattern = re.compile(re.sub("{[^}]*}", "[^/]*[0-9][^/]*", name))
        senders = {rule for rule, title in calls if pattern.fullmatch(title)}
        assert "rules" in entry or not senders, name
        yield from ((name, rule) for rule in entry.get("rules", ()) if rule not in senders)


def test_the_page_of_writes_is_current():
    page = runpy.run_path(str(ROOT / "tools/smd_writes.py"))["page"]()

    assert (ROOT / "docs/smd-writes.md").read_text() == page + "\n", "run `make docs`"


def test_a_live_run_on_a_faulty_server(serve):
    """It has OpenCHAMI's bugs, and answers a filtered list with the site's components."""
    served = serve("openchami-2.20.5", "filters-ignored", seed=4)
    before = with_site(served)
    enabled_or_low = []

    def watch(request, response):
        if b"Systems" in request.data or b"Components" in request.data:
            with served.api.store.transaction():
                nodes = [it for it in served.api.store.components.find() if it.type == "Node"]
            own = [it for it in nodes if not it.id.startswith("x1000")]
            enabled_or_low.extend(it.id for it in own if it.enabled or it.nid < FIRST_NID)

    served.tamper = watch
    report = served.judge(consent=Consent.LIVE, extra='cabinet = "x4242"')

    assert served.inventory() == before
    assert report.leftovers == ()
    assert enabled_or_low == []
    assert not SITE.search(report.model_dump_json() + (served.out / "ledger.jsonl").read_text())
    written = " ".join(f"{it.path} {it.body.decode()}" for it in served.writes)
    assert set(re.findall(r"(?i)\bx(\d+)c\d", written)) == {"4242"}
    assert set(re.findall(r"\b(\w\w)(?:[:-]\w\w){5}\b", written)) == {"02"}
    assert set(re.findall(r"\b(\d+)(?:\.\d+){3}\b", written)) == {"127"}
    assert not re.search('Password|"RediscoverOnUpdate": true', written)
    found = outcomes(report)
    withheld = {"smd.systems.each-becomes-node", "smd.systems.nids-unique", "smd.lock.filters"}
    assert {rule for rule in found if found[rule] == "not-observed"} == {
        *(rule for rule in found if rule.startswith("smd.load.")),
        "smd.endpoint.disable-empties",
        *withheld,
        "smd.restart.writes-survive",
    }
    flaws = (REFERENCE.flaws[name] for name in ("openchami-2.20.5", "filters-ignored"))
    expected = {rule for flaw in flaws for rule in flaw.breaks} - withheld
    assert {rule for rule in found if found[rule] == "fail"} == expected
    # A live run enables nothing, and this one waits for no expiry.
    unsent = re.compile("Enabled|disable-empties|lock.filters|reservation.(expires|lasts)")
    missing = rules_missing_from_the_table_of_writes(report)
    assert [each for each in missing if not unsent.search(" ".join(each))] == []


def test_a_server_with_components_gets_no_write_without_consent(serve):
    served = serve(seed=3)

    code, output = served.cli("run", "smd", served.address, "--out", served.out)

    assert (code, served.writes) == (3, [])
    for part in ("3 components", "--live", "--disposable", "x9997", "02:", "127.x"):
        assert part in output
    assert not SITE.search(output)


def test_a_role_that_may_not_delete_creates_nothing(serve, monkeypatch):
    served = serve(token="admin-token", operator_token="operator-token")
    monkeypatch.setenv("SMD_TOKEN", "operator-token")

    with pytest.raises(CannotJudge, match=r"DELETE .* 403"):
        served.judge(extra='token = { env = "SMD_TOKEN" }')

    assert [each.method for each in served.writes] == ["DELETE"]


def test_a_delete_that_does_nothing_stops_the_run_at_one_empty_group(serve):
    served = serve()
    served.api.handlers.groups.remove = lambda name: 1

    with pytest.raises(CannotJudge, match="still there"):
        served.judge()

    assert [each.path for each in served.writes if each.method != "DELETE"] == ["/hsm/v2/groups"]


@pytest.mark.parametrize("status", [404, 400, 500])
def test_a_gateway_with_no_route_for_deleting_components_gets_no_record(serve, status):
    served = serve()

    def no_route(request, response):
        if request.method == "DELETE" and "/State/" in request.path:
            return Response("no route", status)

    served.tamper = no_route
    with pytest.raises(CannotJudge, match="nothing was written"):
        served.judge()

    assert {each.method for each in served.writes} == {"DELETE"}


def test_a_gateway_that_has_lost_its_route_does_not_pass_for_a_clean_up(serve):
    served, posts = serve(), []

    def lose_route(request, response):
        if request.method == "POST" and request.path.endswith("Components"):
            posts.append(request)
        if len(posts) == 2:
            served.api.answer = lambda _: served.api.unknown_path()

    served.tamper = lose_route
    report = served.judge(QUICK)

    assert {"component", "slot"} <= {each.kind for each in report.leftovers}


def test_a_name_that_is_in_use_is_neither_written_nor_removed(serve):
    served = serve()

    def claim_it(request, response):
        if request.method == "GET" and request.path.endswith("n0"):
            return Response(json.dumps({"ID": request.path.rpartition("/")[2]}))

    served.tamper = claim_it
    with pytest.raises(CannotJudge, match="in use"):
        served.judge(QUICK)

    assert not any("n0" in f"{it.path}{it.body}" for it in served.writes if "Comp" in it.path)


def test_what_the_server_made_under_a_name_of_its_own_choice_goes_too(serve):
    served = serve()
    before = served.inventory()

    def add_a_stray(request, response):
        if request.method == "POST" and request.path.endswith("Components"):
            stray = request.json["Components"][0]["ID"] + "7"
            served.post("/State/Components", {"Components": [{"ID": stray, "State": "On"}]})

    served.tamper = add_a_stray
    report = served.judge(QUICK)

    assert (served.inventory(), report.leftovers) == (before, ())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_a_run_that_is_ended_while_the_server_makes_records_of_its_own(serve, how):
    served = serve("openchami-2.20.5", seed=4)
    before, sprung = with_site(served), []

    def end_the_run(request, response):
        if b'"NodeBMC"' in request.data and not sprung:
            sprung.append(served.inventory())
            process.send_signal(how)

    served.tamper = end_the_run
    rules = ("--rule", "smd.topology.*", "--jobs", 1)
    with served.start(
        "run", "smd", served.address, "--live", *rules, "--out", served.out
    ) as process:
        process.communicate(timeout=300)

    assert sprung[0] != before
    if how == signal.SIGKILL:
        assert served.inventory() != before
        assert served.cli("cleanup", served.out)[0] == 0
    else:
        assert process.returncode == 130
    assert served.inventory() == before


def test_a_delete_that_is_acknowledged_and_not_done_is_sent_again(serve):
    served, ignored = serve(), []
    before, answer = served.inventory(), served.api.answer

    def ignore_one(request):
        ours = request.method == "DELETE" and re.search("Components/.*n1$", request.path)
        if ours and not ignored:
            ignored.append(request.path)
            return answer(Request.from_values("/hsm/v2/service/ready"))
        return answer(request)

    served.api.answer = ignore_one
    report = served.judge(QUICK)

    assert [it.path for it in served.writes].count(ignored[0]) == 2
    assert (served.inventory(), report.leftovers) == (before, ())
    assert Ledger.load(served.out / "ledger.jsonl").entries() == []


def test_a_node_that_no_delete_removes_is_named_as_a_leftover(serve):
    served = serve()
    answer = served.api.answer

    def ignore_all(request):
        ours = request.method == "DELETE" and re.search("Components/.*n1$", request.path)
        return answer(Request.from_values("/hsm/v2/service/ready") if ours else request)

    served.api.answer = ignore_all
    report = served.judge(QUICK)

    [node] = [it for it in report.leftovers if it.kind == "component"]
    assert "still there after DELETE" in node.why


def test_nodes_are_freed_on_a_server_that_refuses_the_status_of_unknown_ones(serve):
    served = serve()
    before = served.inventory()

    def refuse(request, response):
        if request.path.endswith("/locks/status") and (response.json or {}).get("NotFound"):
            return Response('{"type": "about:blank"}', 400)

    served.tamper = refuse
    report = served.judge("smd.write.leaves-others")

    assert (served.inventory(), report.leftovers) == (before, ())
