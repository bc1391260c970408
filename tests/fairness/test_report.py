import pickle
from base64 import b64decode
from dataclasses import replace
from datetime import date
from html.parser import HTMLParser
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch

import pgfs
from pgfs.render.dag import draw_dag
from pgfs.render.style import RED
from tests.fairness.random_graphs import random_graph

ODD = "<script>$a_{$\x1b</script>"


@pytest.fixture(scope="module")
def report():
    random = np.random.default_rng(0)
    s, u = random.integers(0, 2, 8000), random.normal(size=8000)
    a, proxy, safe = random.normal(s + u), random.normal(s), random.normal(size=8000)
    frame = pd.DataFrame(
        {
            "s": np.array(["<img src=x>", "m"])[s],
            "a": a,
            ODD: proxy,
            "safe": safe,
            "confounded": random.normal(u),
            "faint": random.normal(size=8000),
            "unsure": random.integers(0, 2, 8000),
            "unlisted": np.where(np.arange(8000) < 50, None, "k"),
            "y": random.normal(proxy + safe) > 0.5,
        }
    )
    edges = [
        ("S", "a"),
        ("u", "a"),
        ("u", "confounded"),
        ("S", ODD),
        ("S", "faint"),
        ("safe", "y"),
        (ODD, "y"),
    ]
    dag = pgfs.CausalDAG(edges, unobserved="u", undirected=[("S", "unsure")])
    return pgfs.audit(frame, target="y", sensitive="s", admissible="a", graph=dag)


def test_a_graph_and_a_table_must_both_clear_and_their_disagreements_are_explained(report):
    assert report.selected == ["safe", "unlisted"]
    assert report.table["verdict"]["unsure"] == "undecided"
    assert report.disagreements[["by_data", "by_graph"]].to_numpy().tolist() == [
        ["leak", "clear"],
        ["clear", "leak"],
    ]
    assert report.disagreements["explanation"]["confounded"].startswith("S → a ← u → confounded")
    assert report.paths["faint"] == ("S", "faint")


def test_a_graph_alone_clears_what_no_test_can():
    edges = [("S", "A"), ("U", "A"), ("U", "X"), ("A", "X"), ("X", "Y"), ("S", "H"), ("H", "idle")]
    dag = pgfs.CausalDAG(edges, unobserved=["U", "H"])
    roles = {"target": "Y", "sensitive": "S", "admissible": "A"}
    assert pgfs.seqsel(dag, **roles).phase(1) == []
    report = pgfs.audit(graph=dag, **roles)
    assert (report.selected, report.table["path"]["idle"]) == (["X"], "S → H → idle")
    assert pgfs.audit(dag, **roles, admit="phase 2").selected == ["X", "idle"]
    assert "only as true as the graph" in report.to_html()


def test_the_models_show_what_the_proxy_buys(report):
    assert report.models["accuracy"].is_monotonic_increasing
    assert report.models["cmi"]["selected"] < 0.002 < report.models["cmi"]["everything"]
    assert report.models["odds_difference"]["selected"] < report.models["odds_difference"]["everything"]
    assert report.table["predictive_value"]["safe"] > 0.05 > report.table["predictive_value"]["faint"]


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_page_is_offline_and_names_stay_text(report, tmp_path):
    html = report.to_html(tmp_path / "audit.html")
    assert (tmp_path / "audit.html").read_text(encoding="utf-8") == html
    page = Tags(html)
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    assert all(attributes["href"].startswith("#") for tag, attributes in page.tags if tag == "a")
    for words in (
        ODD,
        "s=<img src=x>",
        "does not prove",
        "Random state",
        "0.002 nats",
        "Missing cells",
        report.fingerprint,
        pgfs.__version__,
    ):
        assert words in page.text
    sources = [
        attributes["src"].split("data:image/svg+xml;base64,") for tag, attributes in page.tags if tag == "img"
    ]
    drawn = ["".join(ElementTree.fromstring(b64decode(data)).itertext()) for _, data in sources]
    assert len(drawn) == 3
    assert "<script>$a_{$" in drawn[1]


def test_the_page_opens_with_what_may_be_used_and_what_to_do(report):
    opening = " ".join(str(report).split("Trade-off\n")[0].split())
    assert f"{date.today()}, pgfs" in opening
    assert "admissible: a - May be used: clear: safe, unlisted" in opening
    assert "(S → faint)" in opening
    assert "report.transform" in opening
    assert "--transformed" in replace(report, for_commands=True).to_text()


def test_the_fingerprint_follows_the_audited_cells():
    frame = pd.DataFrame({"s": list("fmfm"), "x": [1, 2, 3, 4], "other": 0})
    same, changed = frame.assign(other=1, x=frame["x"] * 1.0), frame.assign(s=list("fmmf"))
    prints = [pgfs.audit(each, sensitive="s", candidates="x").fingerprint for each in (frame, same, changed)]
    assert prints[0] == prints[1] != prints[2]


def test_a_model_that_predicts_one_class_is_not_shown_as_even():
    random = np.random.default_rng(0)
    s, a = random.integers(0, 2, (2, 600))
    x = random.normal(s)
    report = pgfs.audit(
        pd.DataFrame({"s": s, "a": a, "x": x, "y": x > -0.3}), "y", sensitive="s", admissible="a"
    )
    assert report.tradeoff["one_class"].tolist() == [True, False]
    assert report.tradeoff["accuracy"]["admissible"] == report.majority_rate
    assert "That model predicts one class" in str(report)


def test_text_notebook_and_pickle(report):
    assert "\x1b" not in str(report)
    assert "S → faint" in str(report)
    assert "<html" not in report._repr_html_()
    assert pickle.loads(pickle.dumps(report)).to_text() == report.to_text()


def test_no_candidates_is_a_report_too():
    report = pgfs.audit(pd.DataFrame({"s": [0, 1] * 50, "y": [0, 0, 1, 1] * 25}), target="y", sensitive="s")
    assert report.usable == []
    assert "There were no candidates" in report.to_html()


def test_one_offending_path_is_marked(report):
    ax = report.plot_graph("faint", ax=Figure().subplots())
    edges = [patch for patch in ax.patches if isinstance(patch, PathPatch)]
    assert [to_hex(edge.get_edgecolor()) for edge in edges].count(RED) == 1


@pytest.mark.parametrize("horizontal", [False, True])
def test_boxes_hold_their_text_and_never_overlap(horizontal):
    graph, figure = random_graph(0, 25, 0.15), Figure((12, 12), dpi=150)
    labels = {name: f"{name} " * (1 + number) for number, name in enumerate(graph)}
    ax = draw_dag(graph, graph.edges, labels=labels, horizontal=horizontal, ax=figure.subplots())
    FigureCanvasAgg(figure).draw()
    boxes = [patch.get_window_extent() for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    assert len(boxes) == 25
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    for box, text in zip(boxes, ax.texts, strict=True):
        assert box.count_contains(text.get_window_extent().corners()) == 4
