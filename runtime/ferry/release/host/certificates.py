"""The certificate authorities that the service trusts: the image's, the host's, and those in `ca/`."""

import re
import ssl
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ferry.i18n import t
from ferry.settings.layout import Layout

IMAGE_STORE = "etc/ssl/certs/ca-certificates.crt"
HOST_STORES = (
    Path("/etc/ssl/certs/ca-certificates.crt"),  # Debian, Ubuntu, Alpine
    Path("/etc/pki/tls/certs/ca-bundle.crt"),  # Red Hat, openEuler, Kylin
    Path("/etc/ssl/ca-bundle.pem"),  # SUSE
)
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


def merged_store(layout: Layout, warn: Callable[[str], None], host_stores: tuple[Path, ...] = HOST_STORES) -> str:
    found: list[bytes] = []
    for store in (layout.system / IMAGE_STORE, *host_stores):
        with suppress(OSError, ValueError):
            found += _from_pem(store.read_bytes())
    for path in sorted(layout.authorities.rglob("[!.]*")):
        try:
            found += [] if path.is_dir() else _from_site(path.read_bytes())
        except OSError as error:
            warn(
                t("{path} is ignored: {strerror}. Let the service's user read it.", path=path, strerror=error.strerror)
            )
        except ValueError:
            warn(
                t("{path} is ignored: it holds no certificate. Export the authority as PEM, DER or PKCS #7.", path=path)
            )
    return "".join(map(ssl.DER_cert_to_PEM_cert, dict.fromkeys(found)))


def _from_pem(text: bytes) -> list[bytes]:
    return [ssl.PEM_cert_to_DER_cert(block[0].decode()) for block in _PEM.finditer(text)]


def _from_site(content: bytes) -> list[bytes]:
    # Slow to import, and most sites have nothing in ca/.
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

    readers: list[Callable[[bytes], list[x509.Certificate]]] = [
        x509.load_pem_x509_certificates,
        lambda der: [x509.load_der_x509_certificate(der)],
        pkcs7.load_pem_pkcs7_certificates,
        pkcs7.load_der_pkcs7_certificates,
    ]
    for read in readers:
        with suppress(ValueError):
            return [certificate.public_bytes(Encoding.DER) for certificate in read(content)]
    raise ValueError("no certificate")
