"""A whole exploration or replay, from the arguments to the report and the terminal."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from specgauge import outdir, registry, terminal
from specgauge.assemble import assemble
from specgauge.conduct import introduce, write
from specgauge.errors import BadInput, nearest
from specgauge.explore.driver import Explorer, model_type
from specgauge.explore.replayfile import ReplayFile
from specgauge.options import Options
from specgauge.reports.model import Report
from specgauge.run import Brake
from specgauge.suite import Suite
from specgauge.text import plural
from specgauge.visit import visiting

_REPLAY_BUDGET = 86_400.0
_TRIES_IF_INTERMITTENT = 20


def explore(
    suite: Suite, given: str, options: Options, brake: Brake, budget: float, first: bool = False
) -> Report:
    return _conduct(suite, given, options, brake, budget, lambda it: it.search(first))


def replay(
    path: Path, given: str | None, options: Options, brake: Brake, tries: int | None = None
) -> Report:
    """Consent comes from `options` alone: a file cannot grant it."""
    file = ReplayFile.read(path)
    try:
        suite = registry.suite(file.suite)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error
    file.check_steps(model_type(suite), path)
    rules = suite.catalogue.rules
    if file.rule not in rules:
        raise BadInput(f"{path}: unknown rule '{file.rule}'; {nearest(file.rule, rules)}")
    options = replace(
        options,
        # The default folder may be the one that holds the file.
        out=options.out or outdir.DEFAULT / f"{suite.name}-replay",
        rules=options.rules or (file.rule,),
    )
    times = tries or (_TRIES_IF_INTERMITTENT if file.intermittent else 1)
    target = given or file.target
    command = shlex.join(["specgauge", "replay", str(path), target, *options.flags()])
    return _conduct(
        suite, target, options, brake, _REPLAY_BUDGET, lambda it: it.replay(file, times), command
    )


def _conduct(
    suite: Suite,
    given: str,
    options: Options,
    brake: Brake,
    budget: float,
    work: Callable[[Explorer], None],
    command: str = "",
) -> Report:
    model_type(suite)
    with visiting(suite, given, options, brake, terminal.say) as visit:
        introduce(visit)
        explorer = Explorer(visit, budget)
        with terminal.showing(explorer.line):
            work(explorer)
            explorer.close()
            visit.leave()
        records, exploration = explorer.results()
        report = assemble(visit, records, exploration)
        report = report.model_copy(update={"command": command or report.command})
        page = write(report, visit.out)
    consent = f" --{options.consent.name.lower()}" * bool(options.consent)
    for line in terminal.report_lines(_with_stories(report, visit.out, consent)):
        terminal.show(line)
    terminal.show(
        f"{plural(exploration.sequences, 'sequence')}, {plural(exploration.steps, 'step')},"
        f" {plural(len(exploration.violations), 'violation')}\n\nreport: {page}"
    )
    terminal.show(terminal.last_line(report))
    return report


def _with_stories(report: Report, folder: Path, consent: str) -> Report:
    """The report, with commands that work from here and not only from its folder."""
    found = report.exploration.violations if report.exploration else ()
    again = {
        each.rule: shlex.join(["specgauge", "replay", str(folder / each.replay)]) + consent
        for each in found
    }
    rules = [it.model_copy(update={"again": again.get(it.id, "")}) for it in report.rules]
    return report.model_copy(update={"rules": tuple(rules)})
