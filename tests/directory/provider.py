"""An OpenID Connect provider on loopback: oidc-provider-mock, which is Authlib's server, over TLS."""

import logging
import re
import ssl
import threading
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import flask
import httpx
import oidc_provider_mock
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from werkzeug.serving import make_server

from tests.directory.servers import AUTHORITY


class OidcProvider:
    def __init__(self):
        self.app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        self.app.before_request(self._before)
        self.app.after_request(self._after)
        self.down = False
        self._challenges = {}

    @contextmanager
    def serving(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        tls, trust = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
        AUTHORITY.issue_cert("127.0.0.1").configure_cert(tls)
        AUTHORITY.configure_trust(trust)
        server = make_server("127.0.0.1", 0, self.app, threaded=True, ssl_context=tls)
        self.issuer = f"https://127.0.0.1:{server.port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.05])
        thread.start()
        try:
            with httpx.Client(base_url=self.issuer, verify=trust, trust_env=False) as self.client:
                yield self
        finally:
            server.shutdown()
            thread.join()

    def register(self, console):
        """Returns the keys of [oidc]. The provider refuses any other address to return to."""
        made = self.client.post("/oauth2/clients", json={"redirect_uris": [console]}).raise_for_status().json()
        return {"issuer": self.issuer, "client_id": made["client_id"], "client_secret": made["client_secret"]}

    def describe(self, subject, **claims):
        self.client.put(f"/users/{subject}", json=claims).raise_for_status()

    def approve(self, page, subject):
        """Fill in the provider's form. Returns what it sends back to the console."""
        return dict(parse_qsl(urlsplit(self.client.post(page, data={"sub": subject}).headers["location"]).query))

    def _before(self):
        """The mock ignores PKCE, so it is insisted on here."""
        if self.down:
            return "Down", 503
        form = flask.request.form
        challenge = self._challenges.get(form.get("code"))
        if challenge and create_s256_code_challenge(form.get("code_verifier", "")) != challenge:
            return {"error": "invalid_grant"}, 400
        return None

    def _after(self, response):
        if code := dict(parse_qsl(urlsplit(response.headers.get("location", "")).query)).get("code"):
            assert flask.request.args["code_challenge_method"] == "S256"
            self._challenges[code] = flask.request.args["code_challenge"]
        if response.mimetype == "text/html":
            # Its pages would fetch a style sheet from the internet.
            response.set_data(re.sub(rb"<link[^>]*>", b"", response.get_data()))
        return response
