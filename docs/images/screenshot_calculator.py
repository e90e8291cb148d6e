"""Redraw calculator.png: python docs/images/screenshot_calculator.py.

This needs Playwright, and Chromium on the PATH.
"""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from countlimits.server.calculator import Calculator

FORM = {"n_obs": "8", "background": "3.2", "confidence": "90%"}
METHOD_COUNT = 3
WIDTH = 780


def main():
    html, _ = Calculator(FORM).render_page()
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": WIDTH, "height": 1200}, device_scale_factor=1.5
        )
        page.set_content(html)
        last_row = page.locator(".result").nth(METHOD_COUNT - 1).bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": last_row["y"] + last_row["height"]}
        page.screenshot(path=Path(__file__).with_name("calculator.png"), clip=clip)


if __name__ == "__main__":
    main()
