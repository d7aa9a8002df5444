"""Headless Chromium. Every page must stay off the network and keep the console clean."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Opens a page, which may ask only for what lies below its own address."""
    context, complaints = browser.new_context(has_touch=True), []
    context.set_default_timeout(60_000)

    def on_message(message):
        # Chromium logs each refusal by the workbench's server, which the page then explains.
        if message.type in ("error", "warning") and "status of 422" not in message.text and "503" not in message.text:
            complaints.append(message.text)

    def open_page(url):
        page = context.new_page()
        page.on("console", on_message)
        page.on("pageerror", complaints.append)
        page.on("request", lambda sent: sent.url.startswith((url, "data:", "blob:")) or complaints.append(sent.url))
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert complaints == []
