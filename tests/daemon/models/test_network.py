"""Proxies and certificates, all on loopback."""

import contextlib
import socket
import socketserver
import ssl
import subprocess
import sys
import threading

import pytest

from muscle_daemon.models import transport
from muscle_daemon.models.failures import ModelError
from tests.support.model import claim
from tests.support.project import CLEAN, places, reasons

FOUND = [claim("a.py", 2, "sum(prices)")]


def copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


@pytest.fixture
def socks(model):
    """A SOCKS5 proxy that notes each name that it is asked for, and leads to `model` alone."""

    class Handler(socketserver.StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            server.names.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2].decode())
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            with socket.create_connection(("127.0.0.1", model.port)) as upstream:
                threading.Thread(target=copy, args=[self.connection, upstream], daemon=True).start()
                copy(upstream, self.connection)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.names = []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_socks_proxy(project, model, socks, scheme):
    project.write("a.py", CLEAN)
    model.script = FOUND
    proxy = f"{scheme}://127.0.0.1:{socks.server_address[1]}"
    env = {"ALL_PROXY": proxy, "MUSCLE_BASE_URL": "http://model.invalid/v1"}
    assert places(project.review("-i", "minimal", env=env)) == [("a.py", 2)]
    assert socks.names == ["model.invalid"]


@pytest.fixture
def certificate(tmp_path):
    path = tmp_path / "server.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -days 2"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", path.with_suffix(".key")]
    subprocess.run([*command.split(), *names, "-out", path], check=True, capture_output=True)
    return path


@pytest.fixture
def secure_model(make_model, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    return make_model(tls=context)


def test_a_certificate_is_checked_against_the_callers_file(project, secure_model, certificate):
    project.write("a.py", CLEAN)
    project.configure("model: {retries: 0}")
    project.env |= secure_model.env
    assert "certificate" in reasons(project.review(status=3), "failed")["a.py"].lower()
    assert not secure_model.requests
    assert project.review(env={"SSL_CERT_FILE": str(certificate)})["status"] == "complete"


@pytest.mark.skipif(sys.platform != "linux", reason="the system's store is not OpenSSL's")
@pytest.mark.asyncio
async def test_the_systems_certificates_are_trusted(secure_model, certificate, monkeypatch):
    async def post():
        async with transport.open_client(secure_model.url, {}) as client:
            return await transport.post(client, secure_model.url, {}, {}, 30)

    with pytest.raises(ModelError, match=r"(?i)certificate"):
        await post()
    # This moves OpenSSL's own store. The caller's environment, above, names no file.
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert (await post()).status == 200
