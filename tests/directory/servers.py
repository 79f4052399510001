"""A company's directories, on loopback: OpenLDAP's slapd and Samba's domain controller, with the same people."""

import base64
import os
import random
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import trustme

ROOT = "dc=corp,dc=example"
PEOPLE, GROUPS = f"ou=People,{ROOT}", f"ou=Groups,{ROOT}"
PASSWORD = "Correct horse 电池 9"
SERVICE_PASSWORD = "Service-account-7"
AUTHORITY = trustme.CA()


def trust(site, authority=AUTHORITY):
    """Put it in the site's ca folder, and leave what `ferry serve` makes of that."""
    site.layout.authorities.mkdir(exist_ok=True)
    authority.cert_pem.write_to_path(site.layout.authorities / "corp.pem")
    site.layout.cache.mkdir(exist_ok=True)
    authority.cert_pem.write_to_path(site.layout.cache / "ca-certificates.crt")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Directory:
    """Changes go in through OpenLDAP's own client, so they owe nothing to the library under test."""

    def __init__(self, folder, host):
        self.folder, self.host = folder, host
        self.certificate, self.key, self.authority = (folder / name for name in ("server.pem", "key.pem", "ca.pem"))
        issued = AUTHORITY.issue_cert(host)
        issued.cert_chain_pems[0].write_to_path(self.certificate)
        issued.private_key_pem.write_to_path(self.key)
        self.key.chmod(0o600)
        AUTHORITY.cert_pem.write_to_path(self.authority)

    def settings(self, **keys):
        return {"url": self.url, "base": PEOPLE, "user": self.service_account, "password": "${LDAP_PASSWORD}"} | keys

    def change(self, dn, *lines):
        done = subprocess.run(
            ["ldapmodify", "-a", "-x", "-H", self.url, "-D", self.manager, "-w", SERVICE_PASSWORD],
            input="".join(_in_ldif(key, value) for key, value in [("dn", dn), *lines]),
            env=os.environ | {"LDAPTLS_CACERT": str(self.authority)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr

    def modify(self, dn, how, attribute, *values):
        self.change(dn, ("changetype", "modify"), (how, attribute), *((attribute, value) for value in values))

    def dn(self, name):
        return f"{self.naming}={_in_dn(name)},{PEOPLE}"

    def group_dn(self, name):
        return f"cn={_in_dn(name)},{GROUPS}"

    def join(self, group, member):
        self.modify(self.group_dn(group), "add", "member", member)

    def leave(self, group, member):
        self.modify(self.group_dn(group), "delete", "member", member)

    def delete(self, name):
        self.change(self.dn(name), ("changetype", "delete"))

    def rename(self, name, to, under=PEOPLE):
        moved = ("newrdn", f"{self.naming}={to}"), ("deleteoldrdn", "1"), ("newsuperior", under)
        self.change(self.dn(name), ("changetype", "modrdn"), *moved)

    def _add_units(self):
        for unit in ("People", "Groups", "Leavers"):
            self.change(f"ou={unit},{ROOT}", ("objectClass", "organizationalUnit"), ("ou", unit))

    @contextmanager
    def _running(self, command, port):
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True)
        try:
            while not _listens(self.host, port):
                assert process.poll() is None, (self.folder / "log").read_text()
                time.sleep(0.05)
            yield self
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


class OpenLdap(Directory):
    naming = "uid"
    manager, service_account = f"cn=manager,{ROOT}", f"cn=ferry,{ROOT}"

    def __init__(self, folder):
        super().__init__(folder, "127.0.0.1")
        self.port = free_port()
        self.url, self.starttls_url = f"ldaps://{self.host}:{self.port}", f"ldap://{self.host}:{free_port()}"

    @contextmanager
    def serving(self):
        schemas = "".join(f"include /etc/ldap/schema/{name}.schema\n" for name in ("core", "cosine", "nis"))
        (self.folder / "slapd.conf").write_text(f"""{schemas}include /etc/ldap/schema/inetorgperson.schema
modulepath /usr/lib/ldap
moduleload back_mdb
moduleload ppolicy
TLSCertificateFile {self.certificate}
TLSCertificateKeyFile {self.key}
# As Active Directory does, it takes a name with an empty password for an anonymous bind, which succeeds.
allow bind_anon_dn
database mdb
suffix {ROOT}
rootdn {self.manager}
rootpw {SERVICE_PASSWORD}
directory {self.folder}
dbnosync
security tls=1
overlay ppolicy
access to attrs=userPassword by anonymous auth
access to * by dn.exact={self.service_account} read by anonymous auth
""")
        command = ["/usr/sbin/slapd", "-d0", "-f", self.folder / "slapd.conf", "-h", f"{self.starttls_url} {self.url}"]
        with self._running(command, self.port):
            self.change(ROOT, ("objectClass", "domain"), ("dc", "corp"))
            self._add_units()
            role = ("objectClass", "organizationalRole"), ("objectClass", "simpleSecurityObject")
            self.change(self.service_account, *role, ("cn", "ferry"), ("userPassword", SERVICE_PASSWORD))
            yield self

    def add(self, name, display_name="Someone"):
        kinds = ("objectClass", "inetOrgPerson"), ("objectClass", "shadowAccount")
        names = ("uid", name), ("cn", display_name), ("sn", display_name)
        self.change(self.dn(name), *kinds, *names, ("userPassword", PASSWORD))
        return self.dn(name)

    def add_group(self, name, *members):
        listed = (("member", member) for member in (self.manager, *members))
        self.change(self.group_dn(name), ("objectClass", "groupOfNames"), ("cn", name), *listed)
        return self.group_dn(name)

    def disable(self, name):
        self.modify(self.dn(name), "replace", "pwdAccountLockedTime", "000001010000Z")

    def enable(self, name):
        self.modify(self.dn(name), "delete", "pwdAccountLockedTime")

    def expire(self, name):
        self.modify(self.dn(name), "replace", "shadowExpire", "18000")


class Samba(Directory):
    naming = "cn"
    manager, service_account = "Administrator@corp.example", "ferry@corp.example"

    def __init__(self, folder):
        # Its ports cannot be chosen, so it takes a loopback address of its own.
        super().__init__(folder, f"127.{random.randint(1, 254)}.{random.randint(1, 254)}.1")
        self.url, self.starttls_url = f"ldaps://{self.host}", f"ldap://{self.host}"

    @contextmanager
    def serving(self):
        places = ("pid directory", "ncalrpc dir", "winbindd socket directory", "ntp signd socket directory")
        options = {
            **{place: self.folder / place.split()[0] for place in places},
            "interfaces": f"{self.host}/8",
            "bind interfaces only": "yes",
            "server services": "ldap",
            "log file": self.folder / "log",
            "tls certfile": self.certificate,
            "tls keyfile": self.key,
            "tls cafile": self.authority,
            # A container's root may not set the attributes that hold Windows' permissions.
            "vfs objects": "dfs_samba4 acl_xattr xattr_tdb",
        }
        configuration = self.folder / "etc/smb.conf"
        configuration.parent.mkdir()
        configuration.touch()
        # The short name is not the first label of the realm, as in many an old domain.
        domain = ["--realm=CORP.EXAMPLE", "--domain=HEADOFFICE", "--host-name=dc", f"--host-ip={self.host}"]
        provision = ["samba-tool", "domain", "provision", *domain, "--server-role=dc", "--dns-backend=NONE"]
        provision += [f"--targetdir={self.folder}", f"--adminpass={SERVICE_PASSWORD}", f"--configfile={configuration}"]
        provision += [f"--option={key}={value}" for key, value in options.items()]
        done = subprocess.run(provision, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        with self._running(["/usr/sbin/samba", "--interactive", "--model=single", "-s", configuration], 636):
            self._add_units()
            self._add(f"cn=ferry,cn=Users,{ROOT}", "ferry", "Ferry", SERVICE_PASSWORD)
            yield self

    def add(self, name, display_name="Someone"):
        self._add(self.dn(name), name, display_name, PASSWORD)
        return self.dn(name)

    def _add(self, dn, name, display_name, password):
        names = ("sAMAccountName", name), ("userPrincipalName", f"{name}@corp.example"), ("displayName", display_name)
        secret = "unicodePwd", f'"{password}"'.encode("utf-16-le")
        self.change(dn, ("objectClass", "user"), *names, secret, ("userAccountControl", "512"))

    def add_group(self, name, *members):
        self.change(self.group_dn(name), ("objectClass", "group"), *(("member", member) for member in members))
        return self.group_dn(name)

    def rename(self, name, to, under=PEOPLE):
        self.modify(self.dn(name), "replace", "userPrincipalName", f"{to}@corp.example")
        self.modify(self.dn(name), "replace", "sAMAccountName", to)
        super().rename(name, to, under)

    def disable(self, name):
        self.modify(self.dn(name), "replace", "userAccountControl", "514")

    def enable(self, name):
        self.modify(self.dn(name), "replace", "userAccountControl", "512")

    def expire(self, name):
        self.modify(self.dn(name), "replace", "accountExpires", "132000000000000000")


def _in_ldif(key, value):
    return f"{key}:: {base64.b64encode(value).decode()}\n" if isinstance(value, bytes) else f"{key}: {value}\n"


def _in_dn(value):
    return "".join(f"\\{each}" if each in ',+"\\<>;=' else each for each in value)


def _listens(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0
