"""Makes the README's picture, from the report that `neurosil demo` writes for its Hopfield memory.

Run `python docs/picture.py neurosil-demo/digits/report.html`. It needs the test extra, and Chromium on PATH.
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 940, "height": 1200}, device_scale_factor=1.5)
    page.goto(Path(sys.argv[1]).absolute().as_uri())
    gallery = page.locator(".gallery").bounding_box()
    shot = page.screenshot(clip={"x": 0, "y": 0, "width": 940, "height": gallery["y"] + gallery["height"] + 6})

picture = Image.open(io.BytesIO(shot)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
picture.save(Path(__file__).with_name("report.png"), optimize=True)
