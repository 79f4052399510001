"""A person at the console, and what went wrong in their browser."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PASSWORD = "correct horse battery"

# What came after Chrome 90 and is tempting to use. The page, and its libraries, must work with these gone.
WITHOUT_NEWER_FEATURES = """
for (const name of ["at", "findLast", "findLastIndex", "toReversed", "toSorted", "toSpliced", "with"]) {
  delete Array.prototype[name];
}
delete String.prototype.at; delete Object.hasOwn; delete Object.groupBy; delete Map.groupBy; delete URL.canParse;
delete URL.parse; delete Promise.withResolvers; delete AbortSignal.timeout; delete window.structuredClone;
"""


class Visitor:
    def __init__(self, browser, address, name, **options):
        self.address, self.name = address, name
        self.context = browser.new_context(**{"locale": "en-US", "reduced_motion": "reduce", **options})
        self.context.add_init_script(WITHOUT_NEWER_FEATURES)
        self.context.set_default_timeout(60_000)
        self.page = self.context.new_page()
        self.faults = []
        self._foreseen = []
        self._allowed = ()
        self.context.on("request", self._note_request)
        self.context.on("weberror", lambda error: self.faults.append(error.error.stack))
        self.context.on("console", self._note_message)

    def _note_request(self, request):
        if not request.url.startswith((self.address, *self._allowed)):
            self.faults.append(f"a request left for {request.url}")

    def _note_message(self, message):
        if message.type in ("error", "warning") and not any(text in message.text for text in self._foreseen):
            self.faults.append(f"{message.text} ({message.location['url']})")

    def foresee(self, text):
        """Chromium logs every refused request, also the one that a test means to be refused."""
        self._foreseen.append(text)

    def may_leave_for(self, address):
        self._allowed += (address,)

    def open(self, route=""):
        self.page.goto(f"{self.address}#/{route}")

    def use_token(self, token):
        """Sign in by a one-time link, without its form."""
        self.page.goto(self.address)
        self.api("POST", "setup", {"token": token, "password": PASSWORD})
        self.page.reload()

    def api(self, method, path, body=None):
        return self.page.evaluate(
            """async ([method, path, body]) => {
              const headers = { "X-Requested-With": "ferry", "Content-Type": "application/json" };
              const response = await fetch(`api/${path}`, { method, headers, body: body && JSON.stringify(body) });
              return response.json();
            }""",
            [method, path, body],
        )

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    @property
    def box(self):
        return self.page.locator(".composer textarea")

    @property
    def answer(self):
        return self.page.locator(".answer").last

    @property
    def dialog(self):
        return self.page.get_by_role("dialog")

    def choose(self, button, name, content):
        with self.page.expect_file_chooser() as chooser:
            button.click()
        chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})

    def attach(self, name, content):
        self.choose(self.page.locator(".composer-bar button").first, name, content)
        expect(self.page.locator(".composer .chip[aria-busy=false]", has_text=name)).to_be_visible()

    def say(self, text):
        asked = self.page.locator(".asked")
        before = asked.count()
        self.box.fill(text)
        self.page.locator(".send").last.click()
        expect(asked).to_have_count(before + 1)

    def ask(self, text):
        """Say it, and wait until the task ends or waits."""
        self.say(text)
        expect(self.answer).to_have_attribute("aria-busy", "false")

    def pasted(self):
        """What is on the clipboard, which a page on plain HTTP can only learn by a paste."""
        self.box.fill("")
        self.box.press("Control+V")
        return self.box.input_value()

    def english(self, but="nothing"):
        """Each run of three English words on the page or in its labels, outside what `but` selects."""
        texts = self.page.evaluate(
            """(but) => [...document.querySelectorAll("body *")].filter((each) => !each.closest(`noscript, ${but}`))
              .flatMap((each) => [
                ...[...each.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE).map((node) => node.data),
                ...["title", "aria-label", "placeholder", "alt"].map((name) => each.getAttribute(name) ?? ""),
              ])""",
            but,
        )
        # What stands in backticks is a command.
        return [text for text in texts if re.search("[A-Za-z]+( [a-z]+){2}", re.sub("`.*?`", "", text))]

    def barriers(self):
        """What axe-core finds serious or critical, and whether the page is wider than its window."""
        violations = Axe().run(self.page).response["violations"]
        found = [
            f"{violation['id']}: {node['html'][:200]}"
            for violation in violations
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]
        too_wide = """() => [...document.querySelectorAll("html, .scroll, dialog, .panel-body")]
          .filter((each) => each.scrollWidth > each.clientWidth).map((each) => `too wide: ${each.className}`)"""
        return found + self.page.evaluate(too_wide)
