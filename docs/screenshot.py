"""Takes the README's picture of the viewer: ./dev python docs/screenshot.py"""

import io
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from kibitz.engine import init, run


def screenshot(address: str) -> bytes:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 2400})
        page.goto(address)
        page.get_by_text("Playing in the group helps").wait_for(timeout=120_000)
        page.get_by_label("Channel").first.select_option("full")
        page.get_by_text("social, channel none").wait_for(state="detached")
        top = page.get_by_role("heading", name="Mean score by round").bounding_box()["y"] - 12
        chart = page.locator("main svg").last.bounding_box()
        height = chart["y"] + chart["height"] + 24 - top
        return page.screenshot(clip={"x": 0, "y": top, "width": 1200, "height": height})


with tempfile.TemporaryDirectory() as folder:
    path = run(init(out=Path(folder, "first-look.toml")))
    with subprocess.Popen(["kibitz", "view", path], stdout=subprocess.PIPE, text=True) as viewer:
        try:
            picture = screenshot(re.search(r"http\S+", viewer.stdout.readline())[0])
        finally:
            viewer.terminate()
small = Image.open(io.BytesIO(picture)).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
small.save(Path(__file__).with_name("viewer.png"), optimize=True)
