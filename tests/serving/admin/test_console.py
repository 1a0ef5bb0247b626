"""The console, in Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from guard.bundle.store import Bundle
from tests.people import OK, Q
from tests.serving.rig import ADMIN_KEY

pytestmark = pytest.mark.integration
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        expect.set_options(timeout=20_000)
        yield browser.new_page()
        browser.close()


def test_the_console(page, start, bundle_copy):
    guard, requests, errors = start(folder=bundle_copy), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    for text in (OK, OK, Q):
        guard.chat(text)
    page.goto(f"{guard.admin_url}/console")
    for key, shown in (("wrong", "#problem"), (ADMIN_KEY, "#facts")):
        page.get_by_label("Admin key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator(shown)).to_contain_text("wrong" if key == "wrong" else "4 subjects")
    expect(page.locator("#recent tr")).to_have_count(4)
    assert "Quenneville" not in page.content()

    before = Bundle.open(bundle_copy).manifest.threshold
    page.get_by_label("Threshold").fill("0.001")
    expect(page.locator("#effect")).to_contain_text("more")
    assert Bundle.open(bundle_copy).manifest.threshold == before
    page.get_by_label("Threshold").fill("0.65")
    page.get_by_role("button", name="Apply 0.650").click()
    expect(page.locator("#applied")).to_contain_text("Written")
    assert Bundle.open(bundle_copy).manifest.threshold == 0.65

    prompt = f"<img src=x onerror=alert(1)> {Q}"
    page.get_by_label("Prompt").fill(prompt)
    page.get_by_role("button", name="Score").click()
    expect(page.locator("#verdict")).to_contain_text("abstain")
    expect(page.locator("#heat")).to_have_text(prompt)
    expect(page.locator("#heat .chosen")).to_have_text("Quenneville")
    expect(page.locator("#word")).to_contain_text("Unlearned decoder")
    assert not errors and not page.locator("img").count() and all(url.startswith(guard.admin_url) for url in requests)
