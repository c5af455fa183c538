"""A failure's calls as a shell script, which sends them again without specgauge."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby
from urllib.parse import urlsplit

from specgauge.base.secrets import MASK
from specgauge.base.text import one_line
from specgauge.reports.model import CheckRecord, Event, Finding, Report, RuleRecord

_ID = re.compile(
    r'(?<!\w)"?((?:[A-Za-z_][A-Za-z0-9_]*)?(?:_id|ID|_token|_no|_term))"?: *"?([^",\s}\]]+)'
)
"""A field of a reply, in JSON or in protobuf's text form, whose value a target chooses."""
_USED = re.compile(r'_ids?: "([^"]{8,})"')
_BROKEN = "The rule was seen broken here."
_FIELD = r"""field() {  # NAME N CALL: the Nth value of that name in the reply to that call
  grep -oE "(^|[^[:alnum:]_])$1\"?: *\"?[^]\",[:space:]}]+" "$replies/$3" |
    sed -nE "$2s/^[^:]*: *\"?//p" |
    grep . || echo missing  # An empty id would turn the path of one object into that of all.
}"""
_TOOLS = {
    "curl": """# AUTH is the value of the Authorization header, if the server wants one.
http() {  # METHOD PATH [BODY]
  curl --silent --show-error --globoff --path-as-is --write-out '\\nstatus %{http_code}\\n' \\
    ${AUTH:+--header "Authorization: $AUTH"} --request "$1" "$ADDRESS$2" \\
    ${3+--header 'Content-Type: application/json' --data-raw "$3"}
}""",
    "grpcurl": """: "${PROTO:?set PROTO to the .proto file of the specification}"
rpc() {  # METHOD REQUEST [OPTIONS]
  grpcurl -plaintext -format text -import-path "$(dirname "$PROTO")" \\
    -proto "$(basename "$PROTO")" -d "$2" "${@:3}" "$ADDRESS" "$1"
}""",
    "shell": "",
}
_PAUSE = 0.2
"""A longer gap between two calls is kept, as a sleep."""


def render(report: Report, rule: RuleRecord, check: CheckRecord, finding: Finding) -> str:
    """Empty if none of the calls that the finding rests on can be sent by a common tool."""
    events = sorted(check.journal, key=lambda each: each.at)
    if not any(each.resend and each.number in finding.events for each in events):
        return ""
    tools = dict.fromkeys(each.resend.tool for each in events if each.resend)
    script = _Script(finding, " ".join(f"{it.title} {it.sent}" for it in events if it.resend))
    script.add([*_shared_set_up(report, check, events), *events])
    head = [
        "#!/bin/bash",
        _comment(f"{rule.id}: {rule.requires}"),
        _comment(f"Seen: {finding.got}"),
        "# These calls create and delete objects. Run them against a test system.",
        *["# This failure is a race, so it may take many tries."] * (rule.race or script.raced),
        *[_address(report)] * bool(tools.keys() - {"shell"}),
        *script.definitions,
        *filter(None, map(_TOOLS.get, tools)),
        *[_FIELD] * script.carried,
        "replies=$(mktemp -d); trap 'rm -r \"$replies\"' EXIT",
        'call() { echo "== call $1"; "${@:2}" 2>&1 | tee "$replies/$1"; }',
    ]
    return "\n".join([*head, *script.lines, ""])


def _comment(text: str) -> str:
    return "# " + one_line(text)[:300]


def _address(report: Report) -> str:
    address = str(report.target.settings.get("address", ""))
    if address.lower().startswith(("http://", "https://")):
        address = "{0.scheme}://{0.netloc}".format(urlsplit(address.replace("[", "{")))
    if re.fullmatch(r"[\w:/.-]+", address):
        return f': "${{ADDRESS:={"unix://" * address.startswith("/")}{address}}}"'
    return ': "${ADDRESS:?set ADDRESS to where the target listens}"'


def _shared_set_up(report: Report, check: CheckRecord, events: Sequence[Event]) -> list[Event]:
    """The calls of other checks that made the objects which this one was lent."""
    sent = " ".join(each.sent for each in events if each.resend)
    lent = set(_USED.findall(sent))
    lent -= {value for each in events for value, _, _ in _given(each)}
    made = []
    for event in (it for other in report.checks if other is not check for it in other.journal):
        if not lent:
            break
        if event.resend and (found := lent & {it[0] for it in _given(event)}):
            made.append(event.model_copy(update={"at": 0.0, "seconds": 0.0, "number": 0}))
            lent -= found
    return made


def _is_shell(event: Event) -> bool:
    return event.resend is not None and event.resend.tool == "shell"


def _given(event: Event) -> list[tuple[str, str, int]]:
    """The values that the reply brings and the request lacked, each with its field and position."""
    names: list[str] = []
    given = []
    # A node's shell reads each command again, and would run what an earlier output had put in it.
    for name, value in _ID.findall(event.got) if event.resend and not _is_shell(event) else ():
        names.append(name)
        if value.isdigit() or value not in event.sent + event.title:
            given.append((value, name, names.count(name)))
    return given


class _Script:
    """Turns events into lines, and notes what the script's head has to define for them."""

    def __init__(self, finding: Finding, all_sent: str) -> None:
        self._finding, self._all_sent = finding, all_sent
        self._known: dict[str, str] = {}
        """The shell word that stands for each value that an earlier reply gave."""
        self._sent = ""
        self._calls = 0
        self.lines: list[str] = []
        self.definitions: dict[str, None] = {}
        self.raced = self.carried = False

    def add(self, events: Sequence[Event]) -> None:
        ended, over = 0.0, False
        for batch in _batches(events):
            if batch[0].at > self._finding.at and not over:
                self.lines += ["", f"echo '== {_BROKEN}'"]
                over = True
            # Clean-up may name what only a listing showed, and that differs from run to run.
            if not (batch := [it for it in batch if not over or self._can_name(it)]):
                continue
            first = batch[0]
            if not first.resend:
                absent = " (not in this script)" * (first.kind != "step")
                self.lines += [""] * (first.kind == "step") + [_comment(first.title + absent)]
                continue
            if first.at - ended > _PAUSE and self._calls:
                self.lines.append(f"sleep {first.at - ended:.2f}")
            ended = max(each.at + each.seconds for each in batch)
            self._send(batch)

    def _can_name(self, event: Event) -> bool:
        return all(it in self._known or it in self._sent for it in _USED.findall(event.sent))

    def _send(self, batch: Sequence[Event]) -> None:
        race = len(batch) > 1
        self.raced |= race and any(each.number in self._finding.events for each in batch)
        self.lines += [f"# These {len(batch)} calls run at the same time."] * race
        numbered = list(enumerate(batch, self._calls + 1))
        self._calls += len(batch)
        for number, event in numbered:
            if "... [cut: " in event.sent:
                if _is_shell(event):
                    # Half a command may act on something else, such as a path's parent.
                    self.lines.append("# A command is left out: the report holds only its start.")
                    continue
                self.lines.append("# The report holds only the start of this request.")
            command = f"call {number} {' '.join(self._words(event))}{' &' * race}"
            self.lines.append(f"{command}  {_comment(f'was: {event.status}')}")
            self._sent += event.sent + event.title
        self.lines += ["wait"] * race
        for number, event in numbered:
            for value, name, position in _given(event):
                variable = f"{name}_{number}" + f"_{position}" * (position > 1)
                if self._carry(value, name, f'"${variable}"'):
                    self.lines.append(f"{variable}=$(field {name} {position} {number})")
                    self.carried = True

    def _carry(self, value: str, name: str, word: str) -> bool:
        """Lets later requests take a value from a reply. Returns whether any of them does."""
        if not value.isdigit():
            is_new = value not in self._sent and value not in self._known
            forms = {value: word} if is_new else {}
        else:
            # A bare number could be anything, so it counts only after its field's name.
            forms = {f"{name}={value}": f"{name}={word}"}
            for field in (name, f"{name}s"):
                forms[f'{field}: "{value}"'] = f"'{field}: \"'{word}'\"'"
        used = {form: each for form, each in forms.items() if form in self._all_sent}
        self._known |= used
        return bool(used)

    def _words(self, event: Event) -> Iterator[str]:
        resend = event.resend
        if resend is None:
            return
        if resend.tool == "curl":
            method, _, path = event.title.partition(" ")
            yield from ("http", *map(self._quoted, filter(None, (method, path, event.sent))))
        elif resend.tool == "grpcurl":
            secrets = "".join(f'"${self._secret_field(key)}"' for key in resend.secrets)
            yield from ("rpc", shlex.quote(resend.to), self._quoted(event.sent) + secrets)
            if resend.deadline:
                yield f"-max-time {resend.deadline:g}"
        else:
            node = self._input("ON", resend.to, "a prefix such as ssh HOST, or to eval")
            yield from (f"${node}", self._quoted(event.sent))

    def _input(self, kind: str, name: str, meaning: str) -> str:
        """A variable that the user has to set."""
        variable = re.sub(r"[^A-Z0-9]", "_", f"{kind}_{name}".upper()).rstrip("_")
        self.definitions[f': "${{{variable}:?set it to {meaning}}}"'] = None
        return variable

    def _secret_field(self, key: str) -> str:
        variable = self._input("SECRET", key, "that secret")
        start = shlex.quote(f' secrets {{ key: {json.dumps(key)} value: "')
        self.definitions[f'{variable.lower()}={start}"${variable}"\'" }}\''] = None
        return variable.lower()

    def _quoted(self, text: str) -> str:
        """One shell word, in which carried values and secrets are expanded, and nothing else."""
        known = sorted((each for each in self._known if each in text), key=len, reverse=True)
        parts = re.split(f"({'|'.join([re.escape(MASK), *map(_whole, known)])})", text)
        for n in range(1, len(parts), 2):
            parts[n] = self._known.get(parts[n]) or f'"${self._input("SECRET", "", "the secret")}"'
        parts[::2] = [each and shlex.quote(each) for each in parts[::2]]
        return "".join(parts) or "''"


def _whole(value: str) -> str:
    return rf"(?:(?<![\w-])|(?=_)){re.escape(value)}(?![\w-])"


def _batches(events: Sequence[Event]) -> Iterator[list[Event]]:
    """Calls that overlapped go together. Of a long run of like calls, only the ends are kept."""
    told = [
        each for each in events if each.resend or each.kind in ("step", "fault", "hook", "event")
    ]
    batches: list[list[Event]] = []
    for event in told:
        open_calls = (it.at + it.seconds for it in batches[-1] if it.resend) if batches else ()
        if event.resend and event.at < max(open_calls, default=0.0) - 2e-4:
            batches[-1].append(event)
        else:
            batches.append([event])
    for _, group in groupby(batches, lambda batch: [(it.title, it.sent, it.got) for it in batch]):
        run = list(group)
        yield from run if len(run) <= 4 else (run[0], run[-1])
