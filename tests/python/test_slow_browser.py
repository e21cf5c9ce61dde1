"""The HTML report in Chromium: light and dark, wide and narrow. SCREENSHOTS=FOLDER keeps what the browser saw."""

import os
import shutil

import pages
import pytest

sync_api = pytest.importorskip("playwright.sync_api")

# WCAG's ratio between each text and the nearest background behind it.
LOWEST_CONTRAST = """() => {
    const channels = colour => colour.match(/[\\d.]+/g).map(Number);
    const linear = value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
    const luminance = colour =>
        [0.2126, 0.7152, 0.0722].reduce((sum, weight, i) => sum + weight * linear(channels(colour)[i] / 255), 0.05);
    const behind = element => {
        const colour = getComputedStyle(element).backgroundColor;
        return channels(colour)[3] === 0 ? behind(element.parentElement) : colour;
    };
    const has_text = element => [...element.childNodes].some(each => each.nodeType === 3 && each.data.trim());
    return Math.min(...[...document.querySelectorAll("body :not(title)")].filter(has_text).map(element => {
        const style = getComputedStyle(element);
        const ratio = luminance(element.closest("svg") ? style.fill : style.color) / luminance(behind(element));
        return Math.max(ratio, 1 / ratio);
    }));
}"""


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("it needs chromium")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.mark.parametrize("report", pages.PAGES)
@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [360, 1280])
def test_it_fits_is_legible_and_asks_for_nothing(browser, report, scheme, width):
    address = pages.made(report).as_uri()
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("dialog", lambda dialog: events.append(dialog.message))
    page.goto(address)
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{report.__name__}-{scheme}-{width}.png", full_page=True)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert events == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    assert (page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)") == (
        scheme == "light"
    )
    page.close()
