"""The report and the notebook's views, in a real browser."""

import pgfs
from tests.browser import IMAGE, SCRIPT


def test_the_report_shows_every_view_offline_and_names_stay_text(visit, hostile):
    page = visit(pgfs.report(hostile, hostile.network.sample(100, 0), cv=2).to_html())
    assert page.title == f"How the policy decides {SCRIPT}"
    headings = [heading.text for heading in page.find_elements("tag name", "h2")]
    assert {"Accuracy against spend", "Stability", "The model", f"A made-up case: {IMAGE}"} < set(headings)
    images = page.execute_script(
        "return [...document.images].map((one) => [one.src.slice(0, 5), one.naturalWidth > 0])"
    )
    assert images == [["data:", True]] * 17
    assert page.find_elements("tag name", "script") == []


def test_notebook_views_keep_names_as_text(visit, hostile):
    case = {IMAGE: SCRIPT}
    views = [
        hostile.acquire(case),
        hostile.start(),
        hostile.acquire_many([case]),
        pgfs.Explainer(hostile).path(case),
    ]
    page = visit("".join(view._repr_html_() for view in views) + hostile.network._repr_html_())
    articles = [article.text for article in page.find_elements("tag name", "article")]
    assert all(IMAGE in article for article in articles[:4])
    assert "2 variables" in articles[4]
    assert (page.title, page.find_elements("tag name", "script")) == ("", [])


def test_the_report_fits_a_phone(visit, classifier, table):
    page = visit(pgfs.report(classifier, *table, cv=None).to_html(), width=360)
    assert page.execute_script("return document.documentElement.scrollWidth") == 360
    assert "decide: 1" in page.find_element("class name", "outline").text
    keys = page.execute_script("return [...document.querySelectorAll('.plot')].map((one) => one.textContent)")
    assert all("Key." in key for key in keys)
