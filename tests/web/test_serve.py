import logging
import signal
import socket
import ssl
import subprocess
import sys

import httpx
import pytest
import trustme

from ferry.errors import FerryError, UsageError
from ferry.release.host.socket import open_request, request
from ferry.settings.secrets import Secrets
from ferry.settings.service import ServiceSettings
from ferry.web.listeners import tcp_listener
from ferry.web.logs import LogFormat
from ferry.web.tls import Certificate
from tests.live import running
from tests.sites import Site


def test_tls_is_served_on_the_port_and_the_socket_stays_plain(site):
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(site.layout.etc / "tls.pem")
    authority.configure_trust(trust := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    site.only()
    site.settings('[service]\ntls_certificate = "tls.pem"\ntls_key = "tls.pem"')
    with running(site) as live:
        assert live.address.startswith("https://")
        assert httpx.get(f"{live.address}/healthz", verify=trust, trust_env=False).json() == {"alive": True}
        assert live.operator("GET", "/readyz") == {"ready": True}


def test_a_bad_certificate_or_a_taken_port_names_the_setting(tmp_path):
    with pytest.raises(UsageError, match=r"tls_certificate.*is missing"):
        Certificate(ServiceSettings(tls_certificate=str(tmp_path / "a"), tls_key=str(tmp_path / "b")))
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(FerryError, match=r"\[service\] port"):
        tcp_listener(ServiceSettings(port=other.getsockname()[1]), tmp_path / "site.toml")


def test_sigterm_lets_an_answer_finish_under_a_long_prefix_and_logs_no_prompt(tmp_path, image, model, capfd):
    site = Site(tmp_path / ("long" * 40), image)
    site.only()
    site.use(model)
    hold = model.hold("The private", " answer.")
    with site.serving() as process:
        route = f"/api/conversations/{request(site.layout, 'POST', '/api/conversations')['id']}"
        request(site.layout, "POST", f"{route}/messages", {"text": "A private question"})
        with open_request(site.layout, "GET", f"{route}/events") as stream:
            assert hold.reached.wait(30)
            process.send_signal(signal.SIGTERM)
            hold.release()
            assert b'"status":"done"' in stream.read()
        assert process.wait() == 0
    assert not site.layout.socket.exists() and not site.layout.admin_token.exists()
    log = capfd.readouterr().err
    assert "is serving on http://127.0.0.1:" in log
    assert "private" not in log and "Traceback" not in log


def test_a_stream_that_the_stop_cuts_off_logs_no_traceback(site, model, capfd):
    site.only()
    hold = model.hold("The start", " and no end.")
    body = b'{"model": "default", "messages": [{"role": "user", "content": "Hello"}], "stream": true}'
    kind = {"Content-Type": "application/json"}
    with site.serving() as process, open_request(site.layout, "POST", "/v1/chat/completions", body, kind):
        assert hold.reached.wait(30)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert "CancelledError" not in capfd.readouterr().err


def test_wrong_settings_end_it_with_2_and_no_traceback(site):
    site.settings("[service]\nprot = 1")
    places = [f"--{name}={getattr(site.layout, name)}" for name in ("system", "content", "etc", "var")]
    done = subprocess.run([sys.executable, "-m", "ferry.web.serve", *places], capture_output=True, text=True)
    assert done.returncode == 2
    assert "site.toml" in done.stderr and "Traceback" not in done.stderr


def test_the_journal_gets_priorities_and_neither_secrets_nor_quoted_data():
    prompt = "what the user wrote"
    with pytest.raises(ValueError) as raised:
        int(prompt)
    failure = (raised.type, raised.value, raised.tb)
    record = logging.LogRecord("ferry", logging.ERROR, "", 0, "Refused hunter2hunter2\n<6>forged", (), failure)
    lines = LogFormat(Secrets({"KEY": "hunter2hunter2"}), journal=True).format(record).splitlines()
    assert lines[:2] == ["<3>Refused [secret KEY]", "<3>    <6>forged"]
    assert lines[-1] == "<3>    ValueError"
