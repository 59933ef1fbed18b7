"""Drives a report in headless Chromium, which opens nothing but the file that the test wrote."""

import re
from decimal import Decimal
from pathlib import Path

import numpy as np
from PIL import Image

NUMBER = r"(?<![\w:.])-?\d[\d,]*(?:\.\d+)?(?:e-?\d+)?%?(?!\w)"

_PLACES = """async () => {
    const [{ view }, { Camera, frameOf }] = await Promise.all([import("state.js"), import("camera.js")]);
    const { x, y, width, height } = document.getElementById("map").getBoundingClientRect();
    const camera = new Camera(view, frameOf(view), Math.round(width), Math.round(height));
    return [...view.map.x].map((across, cell) => [x + camera.across(across), y + camera.down(view.map.y[cell])]);
}"""
_COLOURS = """(canvas) => {
    const counts = {};
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer;
    for (const pixel of new Uint32Array(pixels)) counts[pixel] = (counts[pixel] ?? 0) + 1;
    return counts;
}"""


class Report:
    """An open page, as its reader sees it."""

    def __init__(self, page):
        self.page = page

    def text(self, selector):
        return " ".join(" ".join(self.page.locator(selector).all_text_contents()).split())

    def entry(self, name):
        return self.page.locator("#tree button").filter(has=self.page.get_by_text(name, exact=True)).first

    def choose(self, name):
        self.entry(name).dispatch_event("click")

    def click(self, name, within="body"):
        self.page.locator(within).get_by_role("button", name=name, exact=True).first.dispatch_event("click")

    def size(self, name):
        return int(self.entry(name).locator(".size").text_content().replace(",", ""))

    def slide_to(self, threshold):
        slider = self.page.locator("#threshold")
        slider.press("End")
        while float(self.text("#threshold-value")) > threshold:
            slider.press("ArrowLeft")
        assert float(self.text("#threshold-value")) == threshold

    def download(self, selector):
        with self.page.expect_download() as waiting:
            self.page.locator(selector).first.dispatch_event("click")
        return Path(waiting.value.path())

    def picture(self, selector):
        return np.asarray(Image.open(self.download(selector)).convert("RGB"))

    def places(self):
        """Where on the screen the cells are. The page has them in an order of its own."""
        return np.array(self.page.evaluate(_PLACES))

    def colours_on_map(self):
        """The number of pixels of each, as in #d62728."""
        counts = self.page.locator("#map").evaluate(_COLOURS)
        return {f"#{int(pixel).to_bytes(4, 'little')[:3].hex()}": n_pixels for pixel, n_pixels in counts.items()}


def numbers_in(text):
    return re.findall(NUMBER, text.replace("\N{MINUS SIGN}", "-"))


def agree(shown, values):
    """Whether these numbers of a page are those values, as far as the page's digits go."""

    def agrees(text, value):
        digits, value = text.strip("%,").replace(",", ""), value * (100 if text.endswith("%") else 1)
        return abs(float(digits) - value) <= 0.505 * 10 ** Decimal(digits).as_tuple().exponent

    values = [value for value in values if not np.isnan(value)]
    return len(shown) == len(values) and all(map(agrees, shown, values))
