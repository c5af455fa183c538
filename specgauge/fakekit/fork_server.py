"""Forks a fresh reference for each fork_stub.py that connects: `fork_server HARNESS_PID`.

Its stdin is the listening socket. It never calls into gRPC, whose threads would not survive a
fork. It ends when told to, when it has been idle for a while, or when the harness has gone.
"""

import fcntl
import gc
import importlib
import marshal
import os
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, NoReturn

import psutil

from specgauge.base.errors import SpecgaugeError
from specgauge.definition import registry
from specgauge.definition.reference import Launch, Reference
from specgauge.fakekit.switches import Switches

_IDLE_SECONDS = 10
_POLL_SECONDS = 0.1


class Child(NamedTuple):
    """A forked child, and the connection to its stub."""

    pid: int
    stub: socket.socket
    alive: socket.socket
    """The child holds the other end, so this becomes readable when it exits."""


@cache
def _loaded(suite: str) -> Reference:
    reference = registry.reference(suite)
    module = reference.server.partition(":")[0]
    importlib.import_module(module)
    Switches(module.rpartition(".")[0]).load()
    for loaded_late in ("grpc._channel", "grpc._server", "grpc._utilities"):
        with suppress(ImportError):
            importlib.import_module(loaded_late)
    gc.freeze()
    return reference


def main(harness: int) -> None:
    listener = socket.socket(fileno=os.dup(0))
    path = Path(listener.getsockname())
    children: list[Child] = []
    last_busy = time.monotonic()
    while True:
        ends = [end for each in children for end in (each.stub, each.alive)]
        ready = select.select([listener, *ends], [], [], _POLL_SECONDS)[0]
        if ready or children:
            last_busy = time.monotonic()
        elif not psutil.pid_exists(harness):
            # It was killed before it could clean up.
            for name in (path, path.with_suffix(".lock")):
                name.unlink(missing_ok=True)
            path.parent.rmdir()
            return
        elif time.monotonic() - last_busy > _IDLE_SECONDS:
            os._exit(0)
        # First, so that a restarted reference never meets the one before it.
        for child in [each for each in children if each.stub in ready or each.alive in ready]:
            children.remove(child)
            _reap(child)
        if listener in ready:
            with suppress(OSError, EOFError):
                caller = listener.accept()[0]
                word, streams, _, _ = socket.recv_fds(caller, 1, 3)
                if word == b"q":
                    for child in children:
                        _reap(child)
                    os._exit(0)
                children.append(_fork(caller, streams, [listener, *ends]))


def _fork(stub: socket.socket, streams: Sequence[int], others: Sequence[socket.socket]) -> Child:
    try:
        with stub.makefile("rb") as request:
            command, environment = marshal.load(request)
        _loaded(command[command.index("fake") + 1])
        stub.send(b"\0")
        alive, held = socket.socketpair()
        pid = os.fork()
        if pid == 0:
            # Linux shares the CPUs out by session, and a real target has one of its own.
            os.setsid()
            for inherited in (alive, *others):
                inherited.close()
            # On Linux, SIGIO then ends it as the stub dies, so that a kill lands where it is aimed.
            fcntl.fcntl(stub, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(stub, fcntl.F_SETFL, os.O_ASYNC)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            _become_child(command, environment)
        held.close()
        return Child(pid, stub, alive)
    except (OSError, EOFError):
        stub.close()
        raise
    finally:
        for stream in streams:
            os.close(stream)


def _become_child(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    def values(flag: str) -> tuple[str, ...]:
        return tuple(each.removeprefix(flag) for each in command if each.startswith(flag))

    exit_code = 1
    try:
        os.environ.clear()
        os.environ.update(environment)
        options = dict(each.split("=", 1) for each in values("--option="))
        folder = Path(*values("--state="))
        folder.mkdir(parents=True, exist_ok=True)
        suite = command[command.index("fake") + 1]
        launch = Launch(suite, folder.resolve(), values("--flaw="), values("--variant="), options)
        _loaded(suite).serve(values("--listen=")[0], launch)
    except SpecgaugeError as error:
        print(f"specgauge: {error}", file=sys.stderr, flush=True)
        exit_code = error.exit_code
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(exit_code)


def _reap(child: Child) -> None:
    """A child and its stub end together, whichever goes first."""
    os.kill(child.pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child.pid, 0)[1])
    with child.alive, child.stub, suppress(OSError):
        child.stub.send(bytes([code if code >= 0 else 128 - code]))


if __name__ == "__main__":
    main(int(sys.argv[1]))
