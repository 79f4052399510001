"""What stands between a browser and Ferry: a wire that can fail, and a company's nginx."""

import select
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import trustme

from tests.console.browser import HOST


class Wire(ThreadingTCPServer):
    """Passes bytes on to a port of loopback, until a test makes it fail."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.port = target, self.server_address[1]
        self.silent_before = 0
        self.losing = []  # The answer to the next request that holds one of these never arrives.
        self.slow = None  # Requests that hold this wait for `go_on`.
        self.go_on = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def fall_silent(self):
        """Every open connection stays open, and carries nothing more."""
        self.silent_before = time.monotonic()

    def __exit__(self, *exception):
        self.go_on.set()
        self.shutdown()
        self.server_close()


class _Relay(BaseRequestHandler):
    def handle(self):
        wire, browser, opened, losing = self.server, self.request, time.monotonic(), False
        with suppress(OSError), socket.create_connection(("127.0.0.1", wire.target)) as ferry:
            while True:
                source = select.select([browser, ferry], [], [])[0][0]
                if not (data := source.recv(65536)) or (losing and source is ferry):
                    return
                if lost := next((each for each in wire.losing if source is browser and each in data), None):
                    wire.losing.remove(lost)
                    losing = True
                if wire.slow and wire.slow in data:
                    wire.go_on.wait()
                if opened > wire.silent_before:
                    (ferry if source is browser else browser).sendall(data)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(command, port, **options):
    """A process, once its port is open. It is killed at the end."""
    with subprocess.Popen(command, **options) as process:
        try:
            while True:
                assert process.poll() is None, f"{command} ended"
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy;
  fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
  server {
    listen 127.0.0.1:%(port)d ssl;
    ssl_certificate site.pem;
    ssl_certificate_key site.pem;
    location = /ferry/login {
      add_header Set-Cookie "sso=$arg_name; Path=/; Secure; HttpOnly";
      default_type text/html;
      return 200 '<link rel="icon" href="data:,">The company’s login page';
    }
    location /ferry/ {
      if ($cookie_sso = "") { return 302 /ferry/login; }
      proxy_set_header X-Remote-User $cookie_sso;
      %(manual)s
    }
  }
}
"""


@contextmanager
def nginx(folder, manual, ferry_port):
    """With TLS and a sign-on of its own, around the lines that the manual gives. Yields the console's address."""
    port, lines = free_port(), manual.split("location /ferry/ {")[1].split("}")[0].replace("8600", str(ferry_port))
    trustme.CA().issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    (folder / "nginx.conf").write_text(NGINX % {"port": port, "manual": lines})
    with listening(["/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"], port):
        yield f"https://{HOST}:{port}/ferry/"
