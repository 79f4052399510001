"""`ferry reload`."""

import typer

from ferry.cli.output import AsJson, harmless, note, print_json
from ferry.errors import UsageError
from ferry.i18n import t
from ferry.settings.layout import Layout


def register(app: typer.Typer) -> None:
    app.command()(reload)


def reload(as_json: AsJson = False) -> None:
    """Apply site.toml, secrets.env and the certificates while tasks run on. A wrong file changes nothing."""
    from ferry.release.host.admin_api import as_admin
    from ferry.release.host.site_files import for_reload
    from ferry.release.host.socket import request
    from ferry.settings.changes import unchanged

    layout = Layout.of_host()
    # Says so if there is no service.
    request(layout, "GET", "/healthz")
    try:
        files = for_reload(layout, note)
    except UsageError as error:
        raise unchanged(error) from None
    done = as_admin(layout, "/api/reload", files)
    if as_json:
        print_json(done)
        return
    if done["changed"]:
        print(harmless(t("Applied: {keys}", keys=", ".join(done["changed"]))))
    elif not done["needs_restart"]:
        print(harmless(t("The settings in force are those of the files.")))
    for warning in done["warnings"]:
        note(warning)
