"""The container engine, Docker or Podman.

testcontainers builds images, creates networks and starts containers. The Docker SDK does what it
has no call for: pausing, killing, restarting, and finding what a killed run left.

The testcontainers reaper, Ryuk, is never started. It has to be pulled, and it would remove a killed
run's container before `specgauge cleanup` could ask the target in it to delete what the run made.
"""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import docker.errors
from docker.models.containers import Container
from docker.models.images import Image
from testcontainers.core.auth import parse_docker_auth_config
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer
from testcontainers.core.docker_client import DockerClient
from testcontainers.core.image import DockerImage
from testcontainers.core.network import Network

from specgauge.base.errors import CannotJudge, Leftover
from specgauge.base.threads import in_background
from specgauge.targets.hardware.tables import Box
from specgauge.targets.hardware.teardown import thawing
from specgauge.targets.ledger import Entry, Ledger
from specgauge.targets.target import RaiseIfStopped, last_lines

LABEL = "specgauge.run"
_TIMEOUT = 120
_SOCKETS = (
    "/var/run/docker.sock",
    "$XDG_RUNTIME_DIR/podman/podman.sock",
    "/run/podman/podman.sock",
)
_START_ONE = "start Docker or `podman system service`, and point DOCKER_HOST at its socket"

T = TypeVar("T")


def _cause(error: BaseException) -> str:
    if isinstance(error, docker.errors.APIError) and error.explanation:
        return last_lines(str(error.explanation), 2)
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or last_lines(str(error), 1)


@contextmanager
def asking(what: str, remedy: str = "see the engine's log") -> Iterator[None]:
    try:
        yield
    except (docker.errors.DockerException, OSError) as error:
        cause = _cause(error)
        if any(word in cause.lower() for word in ("not permitted", "permission denied")):
            remedy = "run specgauge as a user who may do that, with an engine that runs as root"
        raise CannotJudge(f"cannot {what} ({cause}): {remedy}") from error


def patiently(work: Callable[[], T], raise_if_stopped: RaiseIfStopped) -> T:
    """Makes a long call to the engine, which an interruption need not wait for."""
    future = in_background(work)
    while not wait([future], 0.1).done:
        raise_if_stopped()
    return future.result()


def labels(entry: Entry) -> dict[str, str]:
    return {LABEL: entry.text("run")}


def _configured() -> str | None:
    if url := testcontainers_config.tc_properties_get_tc_host() or os.getenv("DOCKER_HOST"):
        return str(url)
    with suppress(docker.errors.DockerException):
        context = docker.ContextAPI.get_current_context()
        if context and context.Name != "default":
            return context.Host
    return None


def _find() -> str:
    sockets = (
        f"unix://{path}" for path in map(os.path.expandvars, _SOCKETS) if os.path.exists(path)
    )
    url = _configured() or next(sockets, None)
    if not url:
        raise CannotJudge(f"no container engine was found: {_START_ONE}")
    if not url.startswith("unix:") and urlsplit(url).hostname not in {"127.0.0.1", "localhost"}:
        raise CannotJudge(
            f"the container engine at {url} is not on this machine, so it can share neither"
            " folders nor loopback: run specgauge there, or change DOCKER_HOST"
        )
    return url


class Engine:
    """A connection to Docker or Podman. What it makes goes into the ledger first."""

    def __init__(self, url: str = "") -> None:
        testcontainers_config.ryuk_disabled = True
        for module in ("container", "docker_client", "image"):
            logging.getLogger(f"testcontainers.core.{module}").setLevel(logging.WARNING)
        self.url = url or _find()
        environment = {**os.environ, "DOCKER_HOST": self.url}
        self._connection: dict[str, Any] = {"environment": environment, "timeout": _TIMEOUT}
        with asking(f"reach a container engine at {self.url}", _START_ONE):
            self.docker = docker.from_env(**self._connection, max_pool_size=64)
            version = self.docker.version()
        product = (version.get("Components") or [{}])[0].get("Name", "Engine")
        self.name = f"{'Docker' if product == 'Engine' else product} {version.get('Version')}"

    @cached_property
    def client(self) -> DockerClient:
        """testcontainers' client for the same engine."""
        return DockerClient(**self._connection)

    def announce(self, ledger: Ledger, kind: str, name: str) -> Entry:
        """Puts something in the ledger before it is made. Give it the `labels` of the entry."""
        run, root = ledger.header.run_id, str(ledger.header.workdir)
        return ledger.open(kind, name, scope="host", engine=self.url, run=run, root=root)

    def image(self, box: Box, tag: str, ledger: Ledger, raise_if_stopped: RaiseIfStopped) -> Image:
        """Finds, pulls or builds it. A pulled image stays; one built as `tag` goes with the run."""
        if box.build:
            return self._build(box.build, box.dockerfile, tag, ledger, raise_if_stopped)
        if box.pull != "always":
            with asking(f"look for the image {box.image}"), suppress(docker.errors.NotFound):
                return self.docker.images.get(box.image)
        if box.pull == "never":
            raise CannotJudge(
                f'the engine has no image {box.image}, and pull = "never": load or build it first'
            )
        with asking(f"pull the image {box.image}", "correct its name, log in, or load it first"):
            patiently(lambda: self._pull(box.image), raise_if_stopped)
            return self.docker.images.get(box.image)

    def _pull(self, name: str) -> None:
        if logins := os.getenv("DOCKER_AUTH_CONFIG"):
            for login in (parse_docker_auth_config(logins) or [])[:1]:
                self.docker.login(**login._asdict())
        # A failure may come in the stream, after the status 200.
        for event in self.docker.api.pull(name, stream=True, decode=True):
            if "error" in event:
                raise docker.errors.DockerException(event["error"])

    def _build(
        self, folder: Path, file: str, tag: str, ledger: Ledger, raise_if_stopped: RaiseIfStopped
    ) -> Image:
        names = [file] if file else ["Dockerfile", "Containerfile"]
        recipe = next((name for name in names if (folder / name).is_file()), None)
        if not recipe:
            raise CannotJudge(f"there is no {folder / names[0]}: correct build or dockerfile")
        marks = labels(self.announce(ledger, "image", tag))

        def build() -> Image:
            options = {"dockerfile_path": recipe, "labels": marks, "forcerm": True, "timeout": 3600}
            wanted = DockerImage(folder, self._connection, tag, **options)
            try:
                image: Image = wanted.build().get_wrapped_image()
            except docker.errors.BuildError as error:
                said = "".join(str(event.get("stream", "")) for event in error.build_log)
                raise CannotJudge(
                    f"the build in {folder} failed: {last_lines(f'{said}{error.msg}')}"
                ) from error
            return image

        with asking(f"build an image in {folder}", f"correct its {recipe}"):
            return patiently(build, raise_if_stopped)

    def create_network(self, name: str, internal: bool, ledger: Ledger) -> None:
        marks = labels(self.announce(ledger, "network", name))
        with asking("create a private network"):
            options = {"driver": "bridge", "internal": internal, "labels": marks}
            network = Network(self._connection, options)
            network.name = name
            network.create()

    def run(self, image: str, options: Mapping[str, Any]) -> str:
        """Creates and starts a container from the SDK's `create` options, and returns its id."""
        rest = dict(options)
        container = DockerContainer(image, self._connection)
        container.with_name(rest.pop("name")).with_command(rest.pop("command"))
        # Set directly: the image is an id and takes no registry prefix, and `with_bind_ports`
        # cannot keep a port on loopback.
        container.image, container.ports = image, rest.pop("ports")
        container.env, container.volumes = rest.pop("environment"), rest.pop("volumes")
        return str(container.with_kwargs(**rest).start().get_wrapped_container().id)

    def container(self, name: str, run: str) -> Container | None:
        """The container of this name, if it is that run's."""
        with asking(f"look for the container {name}"), suppress(docker.errors.NotFound):
            found = self.docker.containers.get(name)
            if found.labels.get(LABEL) == run:
                return found
        return None

    def remove(self, entry: Entry) -> None:
        """Removes a container, network or image, if it has the run's label."""
        api = self.docker.api
        with asking(f"remove the {entry.kind}"):
            if not (identifier := self._identify(entry)):
                return
            if entry.kind == "container":
                with thawing(Path(entry.text("root"))):
                    # Podman removes no paused container, and gives a running one ten seconds.
                    for step in (api.unpause, api.kill):
                        with suppress(docker.errors.APIError):
                            step(identifier)
                    api.remove_container(identifier, v=True, force=True)
            elif entry.kind == "network":
                api.remove_network(identifier)
            else:
                api.remove_image(entry.name)
            if self._identify(entry):
                raise Leftover("the engine still lists it")

    def _identify(self, entry: Entry) -> str | None:
        with suppress(docker.errors.NotFound):
            found = getattr(self.docker.api, f"inspect_{entry.kind}")(entry.name)
            marks = (found.get("Config") or found).get("Labels") or {}
            if marks.get(LABEL) == entry.text("run"):
                return str(found["Id"])
        return None

    def close(self) -> None:
        self.docker.close()


def remove(entry: Entry) -> None:
    """Removes a ledger entry from the engine that made it, whatever DOCKER_HOST says now."""
    with closing(Engine(entry.text("engine"))) as engine:
        engine.remove(entry)
