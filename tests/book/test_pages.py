"""The real book, built from its reference edition and opened from file:// in Chromium."""

import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import support
from playwright.sync_api import sync_playwright

from remeasure.chapters import chapter as chapters
from remeasure.findings import claims, record


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    out = tmp_path_factory.mktemp("the site")
    support.remeasure("book", "--reference", "--strict", "--out", out, cwd=support.ROOT)
    return out


@pytest.fixture(scope="module")
def browser(site):
    found = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if found is None:
        support.skip("This test needs Chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


def test_the_reference_edition_builds_strictly(site):
    for chapter in chapters.load_all():
        assert "The reference run" in (site / f"notebooks/{chapter.name}.html").read_text()


@pytest.mark.parametrize("width", [390, 1280])
def test_every_page_fits_asks_no_other_host_and_has_no_dead_link(browser, site, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    faults = []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    page.on("requestfailed", lambda request: faults.append(request.url))
    page.on("pageerror", lambda error: faults.append(error.message))
    for file in [path for path in site.rglob("*.html") if "_static" not in path.parts]:
        page.goto(file.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width, file.name
        for link in map(urlsplit, page.eval_on_selector_all("article a[href]", "all => all.map(a => a.href)")):
            if link.scheme == "file":
                text = Path(unquote(link.path)).read_text()
                assert not link.fragment or f'id="{link.fragment}"' in text, link
    assert faults == []


@pytest.mark.parametrize(("scheme", "bright"), [("light", False), ("dark", True)])
def test_figures_follow_the_theme_and_read_on_a_phone(browser, site, scheme, bright):
    page = browser.new_page(viewport={"width": 390, "height": 800}, color_scheme=scheme, offline=True)
    for chapter in chapters.load_all():
        page.goto((site / f"notebooks/{chapter.name}.html").as_uri())
        figures = page.locator("figure.chart").all()
        assert figures or not chapter.main
        for figure in figures:
            assert len(figure.locator("svg").get_attribute("aria-label")) > 40
            assert figure.locator("a[download]").get_attribute("href").startswith("data:text/csv")
            label = figure.locator("svg text").first
            red = label.evaluate("text => Number(getComputedStyle(text).fill.match(/\\d+/)[0])")
            assert (red > 128) == bright
            assert label.evaluate("t => parseFloat(getComputedStyle(t).fontSize) * t.getScreenCTM().a") >= 9


def test_the_scoreboard_has_every_claim_and_search_works(browser, site):
    page = browser.new_page(offline=True)
    page.goto((site / "index.html").as_uri())
    expected = sum(len(claims.load(chapter).claims) for chapter in chapters.load_all())
    assert page.locator("table.scoreboard tbody tr:has(.verdict)").count() == expected
    page.goto((site / "search.html").as_uri() + "?q=GeoNames")
    assert "histogram" in page.locator("#search-results li a").first.inner_text()


def test_the_scoreboard_can_be_filtered_by_verdict_and_server(browser, site):
    page = browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
    page.goto((site / "index.html").as_uri())
    page.select_option("select[name=verdict]", "overturned")
    page.select_option("select[name=subject]", "mysql:8.4")
    findings = [one for chapter in chapters.load_all() for one in record.read(chapter.reference_file).findings]
    wanted = [one for one in findings if one.verdict == "overturned" and "mysql:8.4" in one.servers]
    assert page.locator(".score:visible").count() == len(wanted) > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
