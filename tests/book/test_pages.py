"""The real book, built from its reference edition and opened from file:// in Chromium."""

import functools
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import support
from playwright.sync_api import sync_playwright

from remeasure.chapters import chapter as chapters
from remeasure.findings import claims, record

DESCRIBE_FIGURES = r"""figures => figures.map(figure => {
    const label = figure.querySelector("svg text"), style = getComputedStyle(label);
    return {
        alt: figure.querySelector("svg").getAttribute("aria-label"),
        download: figure.querySelector("a[download]").getAttribute("href"),
        red: Number(style.fill.match(/\d+/)[0]),
        pixels: parseFloat(style.fontSize) * label.getScreenCTM().a,
    };
})"""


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


def test_every_page_fits_follows_the_theme_asks_no_other_host_and_has_no_dead_link(browser, site):
    """Loading a page is the slow part, so each is loaded once and then resized and recoloured."""
    page = browser.new_page(offline=True)
    faults, links = [], set()
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    page.on("requestfailed", lambda request: faults.append(request.url))
    page.on("pageerror", lambda error: faults.append(error.message))
    chapter_pages = {site / f"notebooks/{chapter.name}.html": chapter for chapter in chapters.load_all()}
    files = [path for path in site.rglob("*.html") if "_static" not in path.parts]
    assert set(chapter_pages) < set(files)
    for file in files:
        page.goto(file.as_uri())
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, file.name
        links.update(page.eval_on_selector_all("article a[href]", "all => all.map(a => a.href)"))
        if file in chapter_pages:
            check_figures_on_a_phone(page, chapter_pages[file])
    assert faults == []

    read = functools.cache(lambda path: Path(unquote(path)).read_text())
    for link in map(urlsplit, links):
        if link.scheme == "file":
            text = read(link.path)
            assert not link.fragment or f'id="{link.fragment}"' in text, link


def check_figures_on_a_phone(page, chapter):
    for scheme, is_bright in (("dark", True), ("light", False)):
        page.emulate_media(color_scheme=scheme)
        page.wait_for_selector(f"html[data-theme={scheme}]")
        figures = page.eval_on_selector_all("figure.chart", DESCRIBE_FIGURES)
        assert figures or not chapter.main, chapter.name
        for figure in figures:
            assert len(figure["alt"]) > 40 and figure["download"].startswith("data:text/csv"), chapter.name
            assert (figure["red"] > 128) == is_bright and figure["pixels"] >= 9, chapter.name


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
