"""Using an open service as one of its users would."""

from ferry.tools.tool import Caller

ADMIN = Caller("admin", admin=True)

# Funcs that leave a line in the workspace each time they run, so that a test can count.
COUNTING_FUNCS = '''
import time
from pathlib import Path
import ferry

def mark(what):
    with open("/workspace/ran", "a") as file:
        file.write(what + "\\n")
    return f"{what} ran"

@ferry.func
def harmless(note: str = "") -> str:
    """Do something harmless."""
    return mark("harmless")

@ferry.func
def guarded(note: str = "") -> str:
    """Write a record."""
    return mark("guarded")

@ferry.func
def risky(note: str = "") -> str:
    """Send money."""
    return mark("risky")

@ferry.func
def forbidden(note: str = "") -> str:
    """Wipe the disk."""
    return mark("forbidden")

@ferry.func
def hanging() -> str:
    """Start something and never finish."""
    mark("hanging")
    time.sleep(600)

@ferry.func
def echo(text: str, times: int = 1) -> str:
    """Say a text again."""
    return text * times
'''
PERMISSIONS = """
[funcs]
workspace = "write"
trusted = true
allow = ["harmless", "hanging", "echo"]
guard = ["guarded"]
ask = ["risky"]
deny = ["forbidden"]
"""


def with_counting_funcs(site, *servers, settings=""):
    site.only(*servers)
    site.funcs(COUNTING_FUNCS)
    site.settings(PERMISSIONS + settings)


def ran(site, user="admin"):
    marks = site.layout.workspaces / user / "ran"
    return marks.read_text().split() if marks.exists() else []


async def ask(service, text, *, caller=ADMIN, conversation=None, files=None, **options):
    """`files` maps names to content."""
    for name, content in (files or {}).items():
        service.workspaces.of(caller.name).save(name, content)
    conversation = conversation or service.conversations.create(caller).id
    service.conversations.ask(caller, conversation, text, list(files or ()), **options)
    return await service.conversations.outcome(caller, conversation)


async def decide(service, approval, approve=True, *, caller=ADMIN, reason=""):
    conversation, _ = service.conversations.decide(caller, approval.id, approve, reason)
    return await service.conversations.outcome(caller, conversation)


def offered(request):
    return [tool["function"]["name"] for tool in request.get("tools", [])]


def text_of(request):
    return "\n".join(str(message.get("content") or "") for message in request["messages"])
