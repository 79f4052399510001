"""`ferry user` and `ferry key`."""

from typing import Annotated

import typer

from ferry.cli.client import Client, step
from ferry.cli.output import AsJson, at_terminal, local_time, note, print_json, table
from ferry.errors import NotFoundError, UsageError
from ferry.i18n import t

users = typer.Typer(help="Add, list, change and remove users.", no_args_is_help=True)
keys = typer.Typer(help="Make, list and remove keys. Programs and other accounts use them.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]
Groups = Annotated[list[str] | None, typer.Option("--group", metavar="GROUP", help="Join this group. Repeat for more.")]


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
    rows = (
        (
            user["name"],
            "admin" if user["admin"] else "user",
            ",".join(user["groups"]) or "-",
            "set" if user["has_password"] else "-",
        )
        for user in found
    )
    table(("NAME", "ROLE", "GROUPS", "PASSWORD"), rows)


@users.command("set")
def set_user(
    name: Name,
    admin: Annotated[bool | None, typer.Option("--admin/--no-admin", help="Whether they manage Ferry.")] = None,
    groups: Groups = None,
    leave: Annotated[list[str] | None, typer.Option(metavar="GROUP", help="Leave this group.")] = None,
    as_json: AsJson = False,
) -> None:
    """Change a user's role or groups."""
    if admin is None and not groups and not leave:
        raise UsageError(t("Say what to change: --admin, --no-admin, --group GROUP or --leave GROUP."))
    client = Client()
    held = {
        group for user in client.get("/api/users") if user["name"].lower() == name.lower() for group in user["groups"]
    }
    if foreign := set(_split(leave)) - held:
        raise UsageError(
            t("{name} is not in {names}. See `ferry user list`.", name=name, names=", ".join(sorted(foreign)))
        )
    wanted = sorted(held.union(_split(groups)).difference(_split(leave)))
    user = client.patch(f"/api/users/{step(name)}", {"admin": admin, "groups": wanted})
    if as_json:
        print_json(user)
    else:
        print(f"{user['name']} is {'an admin' if user['admin'] else 'a user'} in {', '.join(wanted) or 'no group'}.")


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
    as_json: AsJson = False,
) -> None:
    """Make a key and print it. It cannot be shown again."""
    key = Client().post("/api/keys", {"user": name, "label": label})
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
    rows = (
        (key["id"], key["user"], local_time(key["created"]), local_time(key["last_used"]), key["label"])
        for key in found
    )
    table(("ID", "USER", "MADE", "LAST USED", "LABEL"), rows)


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


def _split(groups: list[str] | None) -> list[str]:
    return [group.strip() for given in groups or [] for group in given.split(",")]


def _print_link(purpose: str, link: str) -> None:
    note(f"{purpose} at this link, which works once, for 7 days:")
    print(link)
