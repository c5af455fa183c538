"""REST calls on behalf of one check. Keeps a busy or garbled server apart from a wrong answer."""

from collections.abc import Mapping
from typing import NoReturn, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from specgauge.context import Context
from specgauge.errors import CannotJudge
from specgauge.http import NO_BODY, UNAVAILABLE, Garbled, Http, NoReply, Reply, refuse_if_denied
from specgauge.suites.sm.wire import Json, Stored

M = TypeVar("M", bound=BaseModel)

POLICIES = "/_plugins/_sm/policies"
CHANNELS = "/_plugins/_notifications/configs"
WIRE = "sm.wire.well-formed"

_TRIES = 3


def policy_path(name: str, action: str = "") -> str:
    return f"{POLICIES}/{quote(name, safe='*,')}" + (f"/{action}" if action else "")


def complaint(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or 'the body'}: {first['msg']}"


class Client:
    def __init__(self, context: Context, http: Http, *, may_be_denied: bool = False) -> None:
        self.context = context
        self.http = http
        self._may_be_denied = may_be_denied

    def call(
        self,
        method: str,
        path: str,
        body: object = NO_BODY,
        *,
        query: Mapping[str, str] | None = None,
        private: bool = False,
    ) -> Reply:
        """Reads are repeated when the server is busy. Writes are not: they may have happened."""
        context, call = self.context, f"{method} {path}"
        trouble, silences = "", 0
        for attempt in range(_TRIES if method in ("GET", "HEAD") else 1):
            context.pause(attempt)
            try:
                reply = self.http.send(
                    context,
                    method,
                    self.http.base_path + path,
                    query=query,
                    body=body,
                    private=private,
                )
            except Garbled as error:
                self.garbled(call, str(error))
            except NoReply as error:
                trouble, silences = str(error), silences + 1 if error.timed_out else 0
                continue
            if not self._may_be_denied:
                refuse_if_denied(reply, call)
            if reply.status not in UNAVAILABLE:
                return reply
            trouble, silences = str(reply), 0
        if death := context.run.target.death():
            context.run.lose(death)
            context.blocked(death)
        # One timeout, after a busy answer or a broken connection, is as likely load.
        if silences > 1 and path.startswith(POLICIES):
            context.no_answer(call, WIRE)
        why = f"{call} did not get through ({trouble}); use a less busy cluster"
        context.blocked(why, retry=True)

    def done(
        self, method: str, path: str, body: object = NO_BODY, *, by: str = "", **query: str
    ) -> Reply:
        """A set-up step, which has to succeed. `by` names the rule that would explain a refusal."""
        reply = self.call(method, path, body, query=query)
        if not reply.ok:
            busy = not by and (reply.status == 408 or reply.status >= 500)
            self.context.blocked(f"{method} {path} was answered {reply}", by=by or (), retry=busy)
        return reply

    def parse(self, model: type[M], reply: Reply, call: str) -> M:
        """A reply of the plugin's, which is held to the documented form."""
        try:
            return model.model_validate_json(reply.body)
        except ValidationError as error:
            self.garbled(call, complaint(error))

    def core(self, model: type[M], reply: Reply, call: str) -> M:
        """A reply of OpenSearch itself, which is not on trial."""
        try:
            return model.model_validate_json(reply.body)
        except ValidationError as error:
            raise CannotJudge(
                f"the answer to {call} is not OpenSearch's ({complaint(error)}): check the address"
            ) from None

    def garbled(self, call: str, why: str) -> NoReturn:
        self.context.observe(WIRE, False, why, did=call)
        self.context.blocked(f"the answer to {call} cannot be read: {why}", by=WIRE)

    def post(self, name: str, body: Json) -> Reply:
        """Creates a policy under a name that is free, or that this check already holds."""
        context = self.context
        held = context.ledger.entries("target", context.check.id)
        if any((each.kind, each.name) == ("policy", name) for each in held):
            return self.call("POST", policy_path(name), body)
        if self.call("GET", policy_path(name), private=True).ok:
            context.blocked(f"a policy named {name} exists already")
        entry = context.creating("policy", name)
        reply = self.call("POST", policy_path(name), body)
        if reply.status == 409:
            context.ledger.close(entry)
        return reply

    def put(self, name: str, body: Json, over: Stored) -> Reply:
        query = {"if_seq_no": str(over.seq_no), "if_primary_term": str(over.primary_term)}
        return self.call("PUT", policy_path(name), body, query=query)

    def create(self, name: str, body: Json) -> Stored:
        reply = self.post(name, body)
        if not reply.ok:
            self.context.blocked(f"a valid policy was answered {reply}", by="sm.policy.create")
        return self.parse(Stored, reply, "create")

    def read(self, name: str) -> Stored:
        return self.parse(Stored, self.done("GET", policy_path(name), by="sm.policy.*"), "get")

    def update(self, name: str, body: Json) -> Stored:
        reply = self.put(name, body, self.read(name))
        if not reply.ok:
            self.context.blocked(f"a valid update was answered {reply}", by="sm.policy.update")
        return self.parse(Stored, reply, "update")
