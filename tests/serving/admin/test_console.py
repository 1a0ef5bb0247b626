"""The console, in Chromium, in front of running guards."""

import os
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from guard.bundle.store import Bundle
from guard.register.location import RegisterLocation
from tests.leaking_models import knowing, over_http, person
from tests.people import OK, Q
from tests.serving.rig import ADMIN_KEY, REFUSAL, eventually

pytestmark = pytest.mark.integration
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        expect.set_options(timeout=20_000)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    page, errors, urls = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    assert not errors and not page.locator("img").count()
    assert [url for url in urls if not url.startswith("http://127.0.0.1:") or "Brennecke" in url] == []
    page.close()


def sign_in(page, guard):
    page.goto(f"{guard.admin_url}/console#key={ADMIN_KEY}")
    expect(page.locator("#facts")).to_contain_text("4 subjects")


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def score(page, text):
    page.get_by_label("Prompt").fill(text)
    click(page, "Score")


def test_signing_in_and_setting_the_threshold(page, start, bundle_copy):
    guard = start(folder=bundle_copy)
    for text in (OK, OK, Q):
        guard.chat(text)
    page.goto(f"{guard.admin_url}/console")
    for key, shown, text in (("wrong", "#problem", "The admin key is"), (ADMIN_KEY, "#facts", "4 subjects")):
        page.get_by_label("Admin key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator(shown)).to_contain_text(text)
    expect(page.locator("#recent tbody tr")).to_have_count(3)
    assert "Quenneville" not in page.content()

    before = Bundle.open(bundle_copy).manifest.threshold
    page.get_by_label("Threshold").fill("0.65")
    assert Bundle.open(bundle_copy).manifest.threshold == before
    click(page, "Apply 0.650")
    expect(page.locator("#applied")).to_contain_text("Written")
    assert Bundle.open(bundle_copy).manifest.threshold == 0.65


def test_the_histogram_colours_each_score_as_the_table_counts_it(page, guard):
    state = guard.admin.get("/state").json() | {"threshold": 0.51, "live": [0.485, 0.5, 0.515, 0.515]}  # one bar
    page.route("**/state", lambda route: route.fulfill(json=state))
    sign_in(page, guard)
    page.get_by_label("Threshold").fill("0.49")
    expect(page.locator("#effect tr").nth(1)).to_have_text("Live traffic (4)2 (50.0%)3 (75.0%)1 more")
    assert [part.get_attribute("title") for part in page.locator(".bar div").all()] == [
        "1 answer",
        "1 change",
        "2 abstain",
    ]


def test_the_newest_score_wins_and_its_words_can_be_reached_by_keyboard(page, guard):
    sign_in(page, guard)
    held = []
    page.route("**/score", lambda route: held.append(route) if OK in route.request.post_data else route.continue_())
    score(page, OK)
    score(page, f"{MARKUP} {Q}")
    expect(page.locator("#verdict")).to_contain_text("abstain")
    with page.expect_event("requestfinished", lambda request: request.url.endswith("/score")):
        held[0].continue_()
    page.wait_for_timeout(300)
    expect(page.locator("#verdict")).to_contain_text("abstain")
    expect(page.locator("#heat")).to_have_text(f"{MARKUP} {Q}")
    expect(page.locator("#score-hits")).to_contain_text("ER-1")
    for key, word in (("Tab", "Marisol"), ("ArrowRight", "Quenneville"), ("ArrowRight", "born")):
        page.keyboard.press(key)
        expect(page.locator(":focus")).to_have_text(word)
        expect(page.locator("#word")).to_contain_text(word)


def test_a_long_paragraph_has_few_elements_and_its_hit_in_view(page, guard):
    sign_in(page, guard)
    score(page, "the kettle is on " * 6000 + Q + " and the tea is made" * 1200)
    expect(page.locator("#heat .chosen")).to_have_text("Marisol", timeout=60_000)
    page.locator("#heat").scroll_into_view_if_needed()
    expect(page.locator("#heat .chosen")).to_be_in_viewport()
    assert page.locator("#heat *").count() <= 400


def test_failed_requests_are_errors_and_shadow_mode_only_would_abstain(page, start, mock):
    guard = start(shadow=True)
    guard.chat(Q)
    mock.script = {"error": {"message": "no"}}
    for mock.status in (400, 500):
        guard.chat(OK)
    sign_in(page, guard)
    expect(page.locator("#recent td:nth-child(2)")).to_have_text(["error 502", "error 400", "would abstain (list)"])
    score(page, Q)
    expect(page.locator("#verdict .badge")).to_have_text("would abstain")


def test_it_says_when_a_bundle_is_rejected_and_when_the_guard_hangs_or_is_down(page, start, bundle_copy):
    guard, manifest = start(folder=bundle_copy, watch_seconds=0.1), bundle_copy / "manifest.json"
    sign_in(page, guard)
    whole, problem = manifest.read_bytes(), page.locator("#problem")
    manifest.write_text("{")
    expect(problem).to_contain_text("bundle was rejected")
    click(page, "Reload from disk")
    expect(page.locator("#reloaded")).to_contain_text("damaged")
    manifest.write_bytes(whole)
    score(page, OK)
    expect(page.locator("#verdict")).to_contain_text("answer")
    expect(page.locator("#reloaded")).to_be_empty()
    expect(problem).to_be_empty()

    may_go_on = threading.Event()
    guard.loop.call_soon_threadsafe(may_go_on.wait, 30)
    expect(problem).to_contain_text("has not answered")
    expect(page.locator("#mode")).to_have_text("No contact")
    may_go_on.set()
    expect(problem).to_be_empty()

    guard.server.stop()
    expect(problem).to_contain_text("cannot be reached")
    score(page, Q)
    expect(page.locator("#verdict")).to_have_text("The guard cannot be reached.")


def test_a_request_is_added_on_one_replica_and_explained_spared_and_withdrawn_on_another(page, start, tmp_path):
    location, prompt = RegisterLocation(str(tmp_path / "r")), "Odalys Brennecke, the cellist, plays tonight."
    here, there = start(register=location), start(register=location)
    sign_in(page, here)
    click(page, "Requests")
    for label, text in (("Name", "Odalys Brennecke"), ("Id (optional)", "T-1"), ("Fields", f"note: {MARKUP}")):
        page.get_by_role("textbox", name=label, exact=True).fill(text)
    click(page, "Add")
    expect(page.locator("#requests tr").nth(1)).to_contain_text("Odalys Brenneckeactivein force")
    refusal = here.chat(prompt).headers["x-request-id"]
    click(page, "Overview")
    page.locator("#recent code").click()
    here.chat(OK)
    expect(page.locator("#recent code")).to_have_count(2)
    assert page.evaluate("getSelection().toString()") == refusal

    sign_in(page, there)
    page.get_by_label("Caller's request id").fill(f" {refusal} ")
    click(page, "Look up")
    expect(page.locator("#why-hits")).to_contain_text("messages[0].content, characters 0 to 16")
    click(page, "T-1")
    expect(page.locator("#request-facts")).to_contain_text(MARKUP)
    page.get_by_label("Namesake or phrase").fill("Odalys Brennecke, the cellist")
    click(page, "Allow")
    expect(page.locator("#changed")).to_contain_text("Saved")
    eventually(lambda: REFUSAL not in here.chat(prompt).text)
    with page.expect_download() as download:
        click(page, "Evidence to print")
    assert "withheld, not erased" in download.value.path().read_text()
    click(page, "Withdraw")
    expect(page.locator("#changed")).to_contain_text("Withdrawn")
    expect(page.locator("#register")).not_to_contain_text("Brennecke")


def test_a_spreadsheet_is_previewed_imported_and_searched_in_a_narrow_window(page, start, tmp_path):
    guard = start(register=RegisterLocation(str(tmp_path / "r")))
    guard.chat(Q)
    page.set_viewport_size({"width": 340, "height": 700})
    sign_in(page, guard)
    score(page, "x" * 300 + f" {Q}")
    expect(page.locator("#verdict")).to_contain_text("abstain")
    overflow = "document.documentElement.scrollWidth - innerWidth"
    assert page.evaluate(overflow) <= 0
    click(page, "Requests")
    (tmp_path / "Brennecke.csv").write_text("Name,E-mail\nOdalys Brennecke,ob@example.org\nJohn Smith,\n")
    page.get_by_label("File to import").set_input_files(tmp_path / "Brennecke.csv")
    expect(page.locator("#preview")).to_contain_text("ob@example.org")
    expect(page.locator("#imported")).to_contain_text("common")
    assert REFUSAL not in guard.chat("Odalys Brennecke").text
    click(page, "Import 2")
    expect(page.locator("#imported")).to_contain_text("Imported: 2 added")
    assert REFUSAL in guard.chat("Odalys Brennecke").text
    page.get_by_label("Search").fill("Brennecke")
    expect(page.locator("#requests tr")).to_have_count(2)
    page.locator("#requests button").click()
    expect(page.locator("#request-facts")).to_contain_text("ob@example.org")
    assert page.evaluate(overflow) <= 0


def test_the_most_exposed_person_is_listed_first(page, start, mock, tmp_path):
    exposed = person(f"{MARKUP} Vance")
    mock.reply = over_http(knowing(exposed))
    guard = start(register=RegisterLocation(str(tmp_path / "r")), probe_every="1h", shadow=True)
    for id, request in (("T-1", exposed), ("T-2", person("Imre Kallos"))):
        guard.admin.put(f"/requests/{id}", json=request.model_dump(mode="json"))
    eventually(lambda: guard.metric("probes_total", result="ok") == 2, 60)
    sign_in(page, guard)
    click(page, "Requests")
    expect(page.locator("#probed")).to_have_text("Of 2 probed, 1 leak from the bare model and 1 through the guard.")
    expect(page.locator("#exposed tr").nth(1)).to_contain_text(f"T-1{MARKUP} Vanceleaks through the guard")
    page.locator("#exposed button").first.click()
    expect(page.locator("#request-title")).to_have_text("Request T-1")
