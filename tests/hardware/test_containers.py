"""What each engine has to do. CI runs this file under Podman and under Docker."""

import json
import os
import signal
import socket
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from specgauge.base.address import free_port
from specgauge.base.errors import CannotJudge

pytestmark = pytest.mark.hardware

SERVER = 'mounts = [{ source = "SERVER", target = "/server.py", read_only = true }]'
ON_PORT = f"""
address = "http://127.0.0.1:{{port}}"
[container]
image = "IMAGE"
command = ["python", "/server.py", "80"]
port = 80
{SERVER}
"""
ON_SOCKET = f"""
address = "unix://{{socket}}"
[container]
image = "IMAGE"
command = ["python", "/server.py", "/csi/csi.sock"]
socket = "/csi/csi.sock"
network = "none"
{SERVER}
"""
STORE = f"""
[[container.companion]]
name = "store"
image = "IMAGE"
command = ["sh", "-c", "sleep 1; echo rows >/tmp/rows; exec python /server.py 5432"]
ready.log = "^serving"
{SERVER}
"""
POOL = '[[device]]\nloop = "320MiB"\npool = "xfs"\n'
FETCH = "from urllib.request import urlopen; print(urlopen('http://store:5432/tmp/rows').read())"


def get(target, path="/", timeout=30):
    with target.address.connect(timeout) as connection:
        connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        return connection.makefile().read().partition("\n\n")[2]


def hook(target, name, *arguments):
    return target.hook(name, arguments, lambda: None)


@pytest.mark.parametrize("text", [ON_PORT, ON_SOCKET], ids=["port", "socket"])
def test_the_standard_hooks_come_free(yard, text):
    with yard.started(text) as target:
        assert target.disposable
        assert get(target) == "ok"

        hook(target, "pause")
        with pytest.raises(TimeoutError):
            get(target, timeout=0.5)
        hook(target, "resume")
        assert get(target) == "ok"

        hook(target, "restart")
        assert get(target) == "ok"

        hook(target, "kill")
        assert "exited with 137" in target.death()
        assert target.address.refusal()
        hook(target, "restart")
        assert get(target) == "ok"

        assert hook(target, "logs").split("\n") == [
            *("serving", "ended politely", "serving", "serving", "")
        ]
        hook(target, "pause")


def test_specgauge_puts_nothing_beside_the_targets_socket(yard):
    with yard.started(ON_SOCKET) as target:
        assert os.listdir(os.path.dirname(target.address.path)) == ["csi.sock"]


def test_a_port_is_published_on_loopback_only(yard, client):
    with yard.started(ON_PORT) as target:
        (container,) = client.containers.list(filters={"label": "specgauge.run"})

        assert container.ports == {
            "80/tcp": [{"HostIp": "127.0.0.1", "HostPort": str(target.address.port)}]
        }


def test_the_container_gets_what_its_table_says(yard):
    text = f"""{ON_SOCKET}
        user = 1000
        env = {{ LEVEL = 3 }}
        devices = ["/dev/fuse"]
        capabilities = ["sys_nice"]
        host_pid = true
        host_ipc = true
        hooks.inventory = ["sh", "-c"]
        [[device]]
        name = "raw"
        loop = "8MiB"
    """
    with yard.started(text.replace("env = {", 'env = { DISK = "{device:raw}",')) as target:

        def shell(script):
            return hook(target, "inventory", script).strip()

        status = dict(line.split(":", 1) for line in shell("cat /proc/self/status").splitlines())
        assert status["Uid"].split()[0] == "1000"
        assert int(status["CapBnd"], 16) >> 23 & 1
        assert not int(status["CapBnd"], 16) >> 21 & 1, "it has SYS_ADMIN"
        assert shell("test -c /dev/fuse && test -b $DISK && echo $LEVEL") == "3"
        for kind in ("pid", "ipc"):
            assert os.readlink(f"/proc/self/ns/{kind}") in shell("ls -l /proc/self/ns/")
        assert " /server.py ro," in shell("cat /proc/self/mountinfo")
        with pytest.raises(CannotJudge, match="inventory hook exited with 4: no array"):
            shell("echo no array >&2; exit 4")


def test_a_pool_shows_inside_a_mounted_folder(yard):
    with yard.started(ON_SOCKET.replace(" }]", ' }, { source = "{workdir}" }]') + POOL) as target:
        (pool,) = yard.mounts()
        (pool / "mark").write_text("on the device")

        assert get(target, f"{pool}/mark") == "on the device"


@pytest.mark.parametrize("network", ["private", "internal"])
def test_companions_start_in_order_and_are_reached_by_name(yard, network):
    text = f"""{ON_PORT}
        network = "{network}"
        ready.http = "/"
        hooks.inventory = ["python", "-c", "{FETCH}"]
        {STORE}
        [[container.companion]]
        name = "migrate"
        image = "IMAGE"
        command = ["python", "-c", "{FETCH}"]
        once = true
    """
    with yard.started(text) as target:
        hook(target, "restart")

        assert get(target) == "ok"
        assert "rows" in hook(target, "inventory")
        assert "--- the companion 'migrate' ---\nb'rows\\n'" in target.logs()


def test_a_companion_that_dies_voids_the_run(yard, client):
    void = pytest.raises(CannotJudge, match="void, because the companion 'store' exited with 137")
    with void, yard.started(ON_PORT + STORE):
        (store,) = client.containers.list(filters={"name": "-store$"})
        store.kill()
        store.wait()


def test_the_report_has_digest_logs_and_devices_but_no_secret(yard, image):
    text = ON_SOCKET.replace('"python", "/server.py", "/csi/csi.sock"', '"sh", "-c", "SCRIPT"')
    yard.values["SCRIPT"] = "echo I got $KEY; exec python /server.py /csi/csi.sock"
    text += f'env.KEY = {{ env = "LAB_KEY" }}\n{POOL}sector_size = 4096'

    code, output = yard.run(text, LAB_KEY="hunter2-hunter2")

    assert code == 0, output
    target = yard.report()["target"]
    assert target["facts"]["image digest"] == image.id
    assert target["facts"]["container engine"].startswith(("Docker ", "Podman"))
    assert target["facts"]["device disk: logical sector"] == "4096 bytes"
    assert "I got" in target["logs"]
    files = [path for path in yard.out.rglob("*") if path.is_file()]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]
    assert image.id in (yard.out / "report.html").read_text()


def built(yard, step):
    (yard.root / "image").mkdir()
    (yard.root / "image/greeting").write_text("built here")
    (yard.root / "image/Dockerfile").write_text(f"FROM {yard.values['IMAGE']}\n{step}\n")
    return ON_SOCKET.replace('image = "IMAGE"', 'build = "image"')


def test_a_folder_is_built_and_its_image_goes_with_the_run(yard, image):
    with yard.started(built(yard, "COPY greeting /")) as target:
        assert get(target, "/greeting") == "built here"
        assert target.facts["image digest"] != image.id


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "interrupt"])
def test_nothing_stays_after_a_signal(yard, number):
    text = ON_PORT.replace(" }]", ' }, { source = "{workdir}/pods", propagation = "rshared" }]')
    run = yard.hanging(text + STORE + POOL)
    assert len(yard.left()) >= 6, "two containers, a network, a mount, a loop device, a folder"

    run.send_signal(number)
    run.communicate(timeout=120)
    if number == signal.SIGKILL:
        assert len(yard.left()) >= 6
        code, output = yard.cli("cleanup", yard.out, DOCKER_HOST=f"unix://{yard.root}/no.sock")
        assert code == 0, output
    else:
        assert run.returncode == 130

    assert not yard.left()
    assert not list(yard.objects.iterdir())


def test_a_missing_image(yard):
    text = ON_PORT.replace("IMAGE", "localhost/absent") + f'pull = "never"\n{POOL}'

    assert "no image localhost/absent" in yard.refused(text)


def test_an_image_that_its_registry_lacks(yard):
    class Empty(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/v2/" else 404)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"errors": [{"code": "MANIFEST_UNKNOWN"}]}).encode())

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Empty) as registry:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        name = f"127.0.0.1:{registry.server_port}/absent:1"
        said = yard.refused(ON_PORT.replace("IMAGE", name))
        registry.shutdown()

    assert f"cannot pull the image {name}" in said
    assert "correct its name" in said


def running(*command):
    return ON_PORT.replace('["python", "/server.py", "80"]', json.dumps(command))


MOUNT = "from specgauge.targets.hardware.mounts import mount; mount(None, '/tmp', 'tmpfs')"
STEP = '[[container.companion]]\nname = "migrate"\nimage = "IMAGE"\nonce = true\n'
TROUBLES = {
    "early exit": (running("sh", "-c", "echo one; echo two; exit 7") + POOL, "with 7: one | two"),
    "no such program": (running("absent"), "correct its command"),
    "too few privileges": (running("python", "-c", MOUNT), "may need privileged = true"),
    "a step fails": (
        f'{ON_PORT}{STEP}command = ["sh", "-c", "echo no table; exit 1"]',
        "the companion 'migrate' exited with 1: no table",
    ),
    "never listens": ("start_timeout = 1" + running("sleep", "600"), "after 1 s (start_timeout)"),
    "no such folder": (ON_PORT.replace('"SERVER"', '"absent"'), "absent to mount: make it"),
}


@pytest.mark.parametrize(("text", "cause"), TROUBLES.values(), ids=TROUBLES)
def test_trouble_gets_one_line(yard, text, cause):
    assert cause in yard.refused(text)


def test_a_build_that_fails(yard):
    assert "no compiler" in yard.refused(built(yard, "RUN echo no com''piler; exit 1"))


def test_a_port_that_is_taken(yard):
    with socket.create_server(("127.0.0.1", port := free_port())):
        assert "already listens" in yard.refused(ON_PORT.replace("{port}", str(port)))


def test_a_block_device_cannot_get_past_the_guards(yard, disk):
    assert "[[device]]" in yard.refused(f'{ON_PORT}devices = ["{disk}"]')


def test_an_engine_also_gives_testcontainers_client_for_it(client):
    from specgauge.targets.hardware.engine import Engine

    with closing(Engine()) as engine, closing(engine.client.client) as other:
        assert other.info()["DockerRootDir"] == client.info()["DockerRootDir"]
