"""Take docs/images/report.png, a picture of the simulated tissue's report. It needs Chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import cytokey as ck

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "report.png"


def main() -> None:
    adata = ck.simulate(5000)
    ck.run(adata, "tissue")
    ck.run(adata, "hallmark")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = ck.write_report(adata, f"{folder}/report.html", title="A simulated tissue")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(f"{report.as_uri()}#type=tcell&rival=bcell")
        page.wait_for_selector("#tree button")
        page.screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
