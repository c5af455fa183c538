"""Declares checks, and finds a suite's."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from types import ModuleType
from typing import Any, Literal, TypeVar

from specgauge.base.errors import CannotJudge, nearest
from specgauge.definition.suite import Suite

F = TypeVar("F", bound=Callable[..., None])
Lane = Literal["pooled", "exclusive"]

_MARK = "specgauge_checks"
NO_FIXTURES = (
    "a check cannot use pytest's fixtures or parameters, because checks run side by side in"
    " specgauge's own threads, and also without pytest: take what it needs from the context, and"
    " give cases with @decides(each=...)"
)


class Consent(IntEnum):
    """What the user allows a run to do: the default, `--live`, or `--disposable`."""

    DEFAULT = 0
    LIVE = 1
    DISPOSABLE = 2


@dataclass(frozen=True, eq=False)
class Check:
    """One case of a `@decides` function. Connecting and cleaning up use a Check without rules."""

    id: str
    rules: tuple[str, ...] = ()
    body: Callable[[Any], None] | None = None
    title: str = ""
    case: str = ""
    lane: Lane = "pooled"
    needs: Consent = Consent.DEFAULT
    hooks: tuple[str, ...] = ()
    extra: bool = False
    order: int = 0
    probe: bool = False
    slow: bool = False
    function: Callable[..., None] | None = None
    """As it was written, with any marks of pytest's."""
    may_fail: tuple[str, ...] = ()
    idle: bool = False


def decides(
    *rules: str,
    each: Mapping[str, object] | None = None,
    lane: Lane = "pooled",
    needs: Consent = Consent.DEFAULT,
    hooks: Sequence[str] = (),
    extra: bool = False,
    order: int = 0,
    probe: bool = False,
    slow: bool = False,
    may_fail: Sequence[str] = (),
    idle: bool = False,
) -> Callable[[F], F]:
    """Makes a function a check of `rules`. It takes the suite's context. The decorator stacks.

    `each` makes one check for each named case; the function takes the value as a second argument.
    `lane="exclusive"` runs it alone: before the pool if `order` is negative, else after it.
    Without the consent that it `needs`, or one of its `hooks`, its rules are not-observed.
    An `extra` check may observe nothing; the rule's other checks then decide it.
    Lower `order` starts first.
    A `probe` sends what the specification does not cover, so its replies can fail only its first
    rule, which is INFO. A `slow` check waits on one of the protocol's timers.
    `may_fail` names further rules that it can fail but never pass. Asking for one runs it too.
    An `idle` check mostly sleeps, so it runs beside the session's `jobs`. --jobs does count it.
    """

    def mark(function: F) -> F:
        topic = function.__module__.rpartition(".")[2].removeprefix("test_")
        name = f"{topic}.{function.__name__.removeprefix('test_')}"
        title = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())

        def check(case: str, *value: object) -> Check:
            def body(context: object) -> None:
                _refuse_fixtures(function, 1 + len(value))
                function(context, *value)

            check_id = f"{name}[{case}]" if case else name
            return Check(
                check_id,
                rules,
                body,
                title,
                case,
                lane,
                needs,
                tuple(hooks),
                extra,
                order,
                probe,
                slow,
                function,
                tuple(may_fail),
                idle,
            )

        made = [check("")] if each is None else [check(*case) for case in each.items()]
        setattr(function, _MARK, [*made, *getattr(function, _MARK, ())])
        return function

    return mark


def _refuse_fixtures(function: Callable[..., None], given: int) -> None:
    further = list(inspect.signature(function, follow_wrapped=False).parameters.values())[given:]
    for each in further:
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise CannotJudge(f"{function.__name__} asks for '{each.name}', but {NO_FIXTURES}")


def _checks_in(module: ModuleType) -> list[Check]:
    found: list[Check] = []
    for name, value in vars(module).items():
        if inspect.isfunction(value) and value.__module__ == module.__name__:
            if name.startswith("test_") and not hasattr(value, _MARK):
                raise CannotJudge(f"{module.__name__}.{name} lacks @decides, so it decides nothing")
            checks: list[Check] = getattr(value, _MARK, [])
            ids = [check.id for check in checks]
            # Stacked decorators may repeat a case's name; the rule then tells them apart.
            found += [
                Check(**{**vars(check), "id": f"{check.id}:{check.rules[0]}"})
                if ids.count(check.id) > 1
                else check
                for check in checks
            ]
    return found


@cache
def checks_by_module(suite: Suite) -> dict[str, list[Check]]:
    """The checks of each test_*.py module of the suite, by the module's last name."""
    package = importlib.import_module(suite.package)
    names = sorted(each.name for each in pkgutil.iter_modules(package.__path__))
    found = {
        name: _checks_in(importlib.import_module(f"{suite.package}.{name}"))
        for name in names
        if name.startswith("test_")
    }
    known = suite.catalogue.rules
    for check in (check for checks in found.values() for check in checks):
        for rule in check.rules or ("",):
            if rule not in known:
                raise CannotJudge(f"{check.id}: unknown rule '{rule}'; {nearest(rule, known)}")
            if check.probe and known[rule].level != "INFO":
                raise CannotJudge(f"{check.id} is a probe, so it cannot decide {rule}: use INFO")
    return found


def discover(suite: Suite) -> list[Check]:
    return [check for checks in checks_by_module(suite).values() for check in checks]
