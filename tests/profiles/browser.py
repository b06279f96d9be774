"""The flame graph as a reader meets it: in Chromium, from a file, with no network."""

import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from harness import needs_perf, needs_root
from harness.binaries import FIXTURES, SAMPLING, build, profile_of, start

pytestmark = needs_perf

HOSTILE_NAME = "<b>&]]><a>"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--window-size=1200,700",
                     "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(argument)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def frame(browser, name):
    """The widest of that name."""
    boxes = browser.find_elements(By.XPATH, f'//*[@id="frames"]/*[*[text()="{name}"]]')
    return max((box.find_element(By.TAG_NAME, "rect") for box in boxes),
               key=lambda rect: rect.rect["width"])


def width(browser, name):
    return frame(browser, name).rect["width"] / frame(browser, "all").rect["width"]


def text(browser, element_id):
    return browser.find_element(By.ID, element_id).get_attribute("textContent")


def click(browser, element):
    webdriver.ActionChains(browser).click(element).perform()


def show(browser, path):
    browser.get(path.as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_hover_zoom_and_search(lab, browser):
    app = build(lab.directory / HOSTILE_NAME, FIXTURES.parents[1] / "workloads/spin.c",
                "-fno-omit-frame-pointer")
    profile = profile_of(lab, start(lab, app), "--flamegraph", "graph.svg", samples=1000)
    shares = {entry["symbol"]: entry["inclusive_share"] for entry in profile["symbols"]}
    show(browser, lab.directory / "graph.svg")
    assert re.search(rf"{SAMPLING[1]}.* {profile['samples']:,} samples in [\d.]+m?s", browser.title)
    assert width(browser, HOSTILE_NAME) == pytest.approx(1, abs=0.01)
    assert width(browser, "hot_a") == pytest.approx(shares["hot_a"], abs=0.01)

    webdriver.ActionChains(browser).move_to_element(frame(browser, "hot_a")).perform()
    assert text(browser, "details").startswith(f"hot_a in {HOSTILE_NAME}: ")

    click(browser, frame(browser, "hot_b"))
    assert width(browser, "hot_b") == pytest.approx(1, abs=0.01)
    assert width(browser, "hot_a") == 0
    click(browser, browser.find_element(By.ID, "reset"))
    assert width(browser, "hot_b") == pytest.approx(shares["hot_b"], abs=0.01)

    click(browser, browser.find_element(By.ID, "search"))
    browser.switch_to.alert.send_keys("^hot_a|unclosed[(]")
    browser.switch_to.alert.accept()
    assert float(text(browser, "search").split()[1][:-1]) == pytest.approx(100 * shares["hot_a"],
                                                                           abs=0.1)
    found = frame(browser, "hot_a").value_of_css_property("fill")
    assert found != frame(browser, "hot_b").value_of_css_property("fill")
    webdriver.ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    assert frame(browser, "hot_a").value_of_css_property("fill") != found
    assert browser.get_log("browser") == []


@needs_root
def test_off_cpu_from_a_replay(lab, browser):
    lab.measure("--sample-event", "off-cpu", "-g", "--record", "rec", "--",
                lab.program("napper"), 9)
    assert lab.run("-b", "--replay", "rec", "--flamegraph", "graph.svg").status == 0
    show(browser, lab.directory / "graph.svg")
    assert "off-cpu" in browser.title
    assert width(browser, "do_nanosleep") > 0.5


def test_empty_profile_says_why(lab, browser):
    lab.measure("--sample-event", "major-faults", "-c", "1M", "--flamegraph", "graph.svg", "--",
                "true")
    show(browser, lab.directory / "graph.svg")
    assert "not seen often enough" in text(browser, "legend")
