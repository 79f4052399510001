"""`ferry user` and `ferry key`."""

import re
import time
from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

import typer

from ferry.cli.client import Client, step
from ferry.cli.output import AsJson, at_terminal, harmless, local_time, note, print_json, table
from ferry.errors import FerryError, NotFoundError, UsageError
from ferry.i18n import t

users = typer.Typer(help="Add, list, change and remove users.", no_args_is_help=True)
keys = typer.Typer(help="Make, list and remove keys. Programs and other accounts use them.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]
Groups = Annotated[list[str] | None, typer.Option("--group", metavar="GROUP", help="Join this group. Repeat for more.")]


_SECONDS = {"h": 3600, "d": 86_400, "w": 7 * 86_400}


class UserSource(StrEnum):
    local = "local"
    proxy = "proxy"
    ldap = "ldap"
    oidc = "oidc"


def register(app: typer.Typer) -> None:
    app.add_typer(users, name="user")
    app.add_typer(keys, name="key")


@users.command("add")
def add_user(
    name: Name,
    admin: Annotated[bool, typer.Option("--admin", help="Let them manage Ferry.")] = False,
    groups: Groups = None,
    as_json: AsJson = False,
) -> None:
    """Add a user, and print the link with which they set a password."""
    user = Client().post("/api/users", {"name": name, "admin": admin, "groups": _split(groups)})
    if as_json:
        print_json(user)
    else:
        _print_link(f"Added {name}. They set a password", user["link"])


@users.command("list")
def list_users(as_json: AsJson = False) -> None:
    """List the users."""
    found = Client().get("/api/users")
    if as_json:
        print_json(found)
        return
    columns: dict[str, Callable[[Any], str]] = {
        "NAME": lambda user: user["name"],
        "ROLE": lambda user: "admin" if user["admin"] else "user",
        "GROUPS": lambda user: ",".join(user["groups"]) or "-",
        "PASSWORD": lambda user: "set" if user["has_password"] else "-",
    }
    if any(user["from_directory"] or _state(user) != "active" for user in found):
        columns |= {"SOURCE": lambda user: user["source"], "STATE": _state, "KNOWN AS": _known_as}
    table(list(columns), ([cell(user) for cell in columns.values()] for user in found))


@users.command("set")
def set_user(
    name: Name,
    admin: Annotated[bool | None, typer.Option("--admin/--no-admin", help="Whether they manage Ferry.")] = None,
    groups: Groups = None,
    leave: Annotated[list[str] | None, typer.Option(metavar="GROUP", help="Leave this group.")] = None,
    suspended: Annotated[
        bool | None, typer.Option("--suspend/--resume", help="Shut them out and delete nothing, or let them back in.")
    ] = None,
    source: Annotated[UserSource | None, typer.Option(help="Who signs them in from now on. Their work stays.")] = None,
    directory_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --source: their name in the directory, if it is another.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change a user's role or groups, suspend them, or hand them to the company's directory."""
    if directory_name and not source:
        raise UsageError(t("--directory-name goes with --source ldap or --source oidc."))
    if admin is None and suspended is None and not (groups or leave or source):
        raise UsageError(
            t("Say what to change: --admin, --no-admin, --group GROUP, --leave GROUP, --suspend, --resume or --source.")
        )
    client = Client()
    held = {
        group for user in client.get("/api/users") if user["name"].lower() == name.lower() for group in user["groups"]
    }
    if foreign := set(_split(leave)) - held:
        raise UsageError(
            t("{name} is not in {names}. See `ferry user list`.", name=name, names=", ".join(sorted(foreign)))
        )
    if source:
        client.put(f"/api/users/{step(name)}/source", {"source": source, "directory_name": directory_name})
    joining = sorted(set(_split(groups)) - set(_split(leave)))
    change = {"admin": admin, "join": joining, "leave": _split(leave), "suspended": suspended}
    user = client.patch(f"/api/users/{step(name)}", change)
    if as_json:
        print_json(user)
        return
    role, within = "an admin" if user["admin"] else "a user", ", ".join(user["groups"]) or "no group"
    print(harmless(f"{user['name']} is {role} in {within}."))
    if source:
        known_as = f" as {user['directory_name']}" if user["directory_name"] else ""
        note(f"Their source is {source}{known_as}. Their sessions have ended.")
    if _state(user) != "active":
        note(f"They are shut out ({_state(user)}), and their work is kept.")


@users.command("sync")
def sync_users(
    force: Annotated[bool, typer.Option("--force", help="Also where the loss looks like a wrong setting.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the users against the company's directory now."""
    done = Client().post("/api/directory/sync", {"force": force})
    if as_json:
        print_json(done)
    else:
        print(f"Checked {done['checked']}. Changed: {', '.join(done['changed']) or 'no one'}.")
    if done["warnings"]:
        raise FerryError(" ".join(done["warnings"]))


@users.command("link")
def link_user(name: Name) -> None:
    """Print a new link with which a user sets their password."""
    _print_link(f"{name} sets a password", Client().post(f"/api/users/{step(name)}/link")["link"])


@users.command("remove")
def remove_user(name: Name, yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False) -> None:
    """Remove a user, with their keys, conversations and workspace."""
    if at_terminal() and not yes:
        typer.confirm(f"Remove {name}, and delete their conversations and workspace?", abort=True, err=True)
    Client().delete(f"/api/users/{step(name)}")
    note(f"Removed {name}, with their keys, conversations and workspace. The audit log keeps their entries.")


@keys.command("add")
def add_key(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The user whom the key acts as.")],
    label: Annotated[str, typer.Option(metavar="TEXT", help="What it is for.")] = "",
    expires: Annotated[
        str | None, typer.Option(metavar="TIME", help="In 12h, 90d or 4w, or at 2027-05-01 or '2027-05-01 14:00'.")
    ] = None,
    gateway_only: Annotated[
        bool, typer.Option("--gateway-only", help="Only the models under /v1: not the agent, tools or files.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make a key and print it. It cannot be shown again."""
    limits = {"expires": None if expires is None else _expiry(expires), "gateway_only": gateway_only}
    key = Client().post("/api/keys", {"user": name, "label": label, **limits})
    if as_json:
        print_json(key)
    else:
        print(key["key"])


@keys.command("list")
def list_keys(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this user's.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the keys, by id."""
    found = [key for key in Client().get("/api/keys", all=True) if name is None or key["user"].lower() == name.lower()]
    if as_json:
        print_json(found)
        return
    columns: dict[str, Callable[[Any], str]] = {
        "ID": lambda key: key["id"],
        "USER": lambda key: key["user"],
        "MADE": lambda key: local_time(key["created"]),
        "LAST USED": lambda key: local_time(key["last_used"]),
    }
    if any(key["expires"] or key["gateway_only"] for key in found):
        columns["EXPIRES"] = lambda key: local_time(key["expires"])
        columns["FOR"] = lambda key: "gateway" if key["gateway_only"] else "all"
    table([*columns, "LABEL"], ([*(cell(key) for cell in columns.values()), key["label"]] for key in found))


@keys.command("remove")
def remove_key(
    which: Annotated[str, typer.Argument(metavar="ID|NAME", help="A key's id, or a user's name for all their keys.")],
) -> None:
    """Remove a key. It stops working at once."""
    client = Client()
    found = [key for key in client.get("/api/keys", all=True) if which.lower() in (key["id"], key["user"].lower())]
    if not found:
        raise NotFoundError(t("No key has that id, or a user of that name. See `ferry key list`."))
    for key in found:
        client.delete(f"/api/keys/{key['id']}")
        note(f"Removed {key['user']}'s key {key['id']}.")


def _state(user: dict[str, Any]) -> str:
    return "suspended" if user["suspended"] else user["barred"] or "active"


def _known_as(user: dict[str, Any]) -> str:
    names = (user["display_name"], user["directory_name"])
    return ", ".join(dict.fromkeys(name for name in names if name and name != user["name"]))


def _expiry(text: str) -> float:
    try:
        if span := re.fullmatch(r"(\d+)\s*([hdw])", text):
            return time.time() + int(span[1]) * _SECONDS[span[2]]
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(
            t("--expires: {text!r} is not a time. Write 12h, 90d, 4w, 2027-05-01 or '2027-05-01 14:00'.", text=text)
        ) from None


def _split(groups: list[str] | None) -> list[str]:
    return [group.strip() for given in groups or [] for group in given.split(",")]


def _print_link(purpose: str, link: str) -> None:
    note(f"{purpose} at this link, which works once, for 7 days:")
    print(link)
