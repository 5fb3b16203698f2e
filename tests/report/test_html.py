import base64
import io
from html.parser import HTMLParser

import pytest
from matplotlib import pyplot

from misspec import InputError
from misspec.report.html import write_report

OURS = {"html", "head", "meta", "title", "style", "body", "main", "div", "h2", "p", "strong"}
OURS |= {"table", "thead", "tbody", "tr", "th", "td", "img"}
RESULTS = ["decay", "bounded", "batch", "awkward", "star", "constant"]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.sources, self.words = set(), [], []
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        if self.lasttag != "style":
            self.words += data.split()


@pytest.mark.parametrize("name", RESULTS)
def test_a_fragment_says_what_the_text_says(name, request):
    result = request.getfixturevalue(name)
    page = Page(result._repr_html_())
    assert page.words == result.summary().replace("!!", "").split()
    assert page.tags <= OURS


@pytest.mark.parametrize("name", RESULTS)
def test_a_report_stands_alone(name, request, tmp_path):
    write_report(request.getfixturevalue(name), tmp_path / "report.html")
    markup = (tmp_path / "report.html").read_text(encoding="utf-8")
    page = Page(markup)
    kind, _, content = page.sources.pop().partition(",")
    assert kind == "data:image/png;base64" and not page.sources and page.tags <= OURS
    assert pyplot.imread(io.BytesIO(base64.b64decode(content))).std() > 0
    assert ("outliers" in page.words) == (name not in ("star", "constant"))
    assert 'name="generator" content="misspec"' in markup[:2000] and not pyplot.get_fignums()


def test_only_results_are_reported(tmp_path):
    with pytest.raises(InputError, match="not a dict"):
        write_report({}, tmp_path / "report.html")


def test_a_report_names_the_data_and_gives_the_fit_and_the_correlations(decay, tmp_path):
    write_report(decay, tmp_path / "report.html", data="<run 7>.csv")
    text = " ".join(Page((tmp_path / "report.html").read_text(encoding="utf-8")).words)
    share = 1 - decay.rss / (decay.y.var() * len(decay.y))
    correlation = decay.cov[1, 2] / decay.stderr[1] / decay.stderr[2]
    assert "Data: <run 7>.csv" in text and f"R^2 {share:.4f}" in text
    assert f"{correlation:.3f}" in text
