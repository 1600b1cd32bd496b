"""Using the page as a reader does, and the saved programs that it is tried on."""

from playwright.sync_api import expect

from tests.support import ROOT

SAVED = ROOT / "tests" / "fixtures" / "format1"
SCHEDULE = SAVED / "te_schedule.json"
"""Stages A (input), B (shared, at i.outer of C) and C."""


class Visit:
    def __init__(self, page):
        self.page = page

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def settled(self):
        expect(self["#app"]).to_have_attribute("aria-busy", "false")
        return self

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settled()

    def click(self, selector):
        self[selector].first.click()
        self.settled()

    def pick(self, key):
        """Click the first text of what has this id in the picture."""
        self.click(f'#sheet [data-id="{key}"] text')

    def search(self, text):
        self["#search"].fill(text)
        self.settled()

    def switch(self, view):
        self.click(f'#tabs button:text-is("{view}")')

    def lit(self, role):
        halos = self[f"#sheet .halo.{role}"]
        return set(halos.evaluate_all("halos => halos.map(halo => halo.dataset.for)"))

    def texts(self, selector):
        return self[selector].all_text_contents()

    @property
    def selected(self):
        """The title in the details panel."""
        return self["#details h3"].text_content() if self["#details"].is_visible() else None

    @property
    def fragment(self):
        return self.page.evaluate("location.hash")

    @property
    def picture(self):
        return self["#sheet svg"].bounding_box()

    def in_sight(self, selector):
        inner, outer = self[selector].first.bounding_box(), self["#stage"].bounding_box()
        return all(
            outer[start] <= inner[start] + 1
            and inner[start] + inner[size] <= outer[start] + outer[size] + 1
            for start, size in (("x", "width"), ("y", "height"))
        )
