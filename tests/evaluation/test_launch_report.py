"""The page that `Comparison.report` writes. Synthetic data."""

import re
import sys

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, special

import boostrank as br
from tests.pages import Page, assert_self_contained

MARKUP = '"><b>--> & {{ 1 }} </style>$x$'
FEATURES = list("abcdef")


@pytest.fixture
def write(tmp_path):
    def write(result, **options):
        result.report(tmp_path / "page.html", **options)
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return write


@pytest.fixture(scope="module")
def rows(data):
    frame = pd.DataFrame(data.X, columns=FEATURES).assign(qid=data.qid, y=data.y)
    return frame.sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def models(rows):
    params = {"objective": "binary", "verbose": -1, "num_threads": 1}
    live = lgb.train(params, lgb.Dataset(rows[FEATURES], rows["y"] > 0), 10)
    new = br.Ranker(n_estimators=5, n_jobs=1).fit(rows[FEATURES[3:]], rows["y"], qid=rows["qid"])
    return {"live": live, "new": new}


@pytest.fixture(scope="module")
def result(rows, models):
    systems = {name: model.predict(rows[FEATURES]) for name, model in models.items()}
    return br.compare(systems, rows["y"], qid=rows["qid"])


def tables(html, kind):
    """Return the cells of each body row of each table of a class."""
    bodies = re.findall(rf'<table class="{kind}">.*?<tbody>(.*?)</tbody>', html, re.DOTALL)
    return [[cells(row) for row in body.split("</tr>")[:-1]] for body in bodies]


def cells(row):
    return [Page(cell).text for cell in re.findall(r"<t[hd].*?</t[hd]>", row, re.DOTALL)]


def one_query(live, new, y, **options):
    return br.compare({"live": live, "new": new}, y, group=[len(y)], **options)


def test_the_verdict_comes_first_and_needs_no_matplotlib(rows, write, monkeypatch):
    systems = {"live": rows["y"], "new": rows["a"]}
    result = br.compare(systems, rows["y"], qid=rows["qid"], segments=rows["qid"] % 2)
    html = write(result)
    parts = ["new is worse than live on ndcg@10.", "<h2>Segments", "<h2>Queries that lost most"]
    assert sorted(parts, key=html.index) == parts
    assert f"{result.table.at['new', 'difference']:+.4f}*" in html
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert write(result) == html


def test_users_text_stays_text(rows, write):
    X = rows[["a"]].assign(**{f"feature{MARKUP}": np.where(rows["y"] > 0, MARKUP, "x")})
    X.iloc[::3, 1] = "x"
    ranker = br.Ranker(n_estimators=3, n_jobs=1).fit(X, rows["y"], qid=rows["qid"])
    text = {name: [f"{name}{MARKUP}"] * len(rows) for name in ("segment", "query", "item")}
    result = br.compare(
        {f"live{MARKUP}": rows["y"], f"new{MARKUP}": ranker.predict(X)},
        rows["y"],
        qid=f"id{MARKUP}" + rows["qid"].astype(str),
        segments={f"column{MARKUP}": text["segment"]},
    )
    html = write(
        result,
        models={f"new{MARKUP}": ranker},
        X=X,
        query_text=text["query"],
        items=text["item"],
        title=f"title{MARKUP}",
    )
    assert_self_contained(html)
    page = Page(html)
    assert "b" not in page.tags
    for name in ("live", "new", "id", "column", "feature", "title", *text):
        assert f"{name}{MARKUP}" in page.text


def test_both_orders_are_shown_for_the_largest_losses(rows, models, result, write):
    orders = tables(write(result, items=rows.index, n_queries=2), "order")
    assert len(orders) == 4
    worst = rows[rows["qid"] == result.worst_queries("new").index[0]]
    for model, shown in zip(models.values(), orders, strict=False):
        ranked = worst.iloc[np.argsort(-model.predict(worst[FEATURES]), kind="stable")][:10]
        assert [int(row[1].strip("↓↑ ")) for row in shown[:10]] == ranked.index.tolist()
        assert [int(row[2]) for row in shown[:10]] == ranked["y"].tolist()


def test_what_moved_them_is_the_boosters_own_shap(rows, models, result, write):
    html = write(result, models=models, X=rows, items=rows.index, n_queries=1)
    risen, fallen = map(int, re.search(r"What put ↑ (\d+) above ↓ (\d+)", Page(html).text).groups())
    assert rows.at[fallen, "y"] > rows.at[risen, "y"]
    pair = rows.loc[[risen, fallen], FEATURES]
    shap = models["live"].predict(pair, pred_contrib=True)
    leads = dict(zip(FEATURES, shap[0] - shap[1], strict=False))
    (table,) = tables(html, "movers")
    named = [row for row in table if row[0] in leads]
    assert named
    for name, of_risen, of_fallen, in_live, in_new in named:
        assert [float(of_risen), float(of_fallen)] == pytest.approx(pair[name], rel=1e-5)
        assert float(in_live) == pytest.approx(leads[name], rel=0.01)
        assert (in_new == "not used") == (name in FEATURES[:3])
    totals = [special.logit(models["live"].predict(pair)), models["new"].predict(pair)]
    expected = [first - second for first, second in totals]
    assert list(map(float, table[-1][3:])) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("kind", [pl.from_pandas, pa.table, lambda X: X.to_dict("records")])
def test_any_frame_gives_the_same_page(rows, models, result, write, kind):
    expected = write(result, models=models, X=rows, n_queries=2)
    assert write(result, models=models, X=kind(rows), n_queries=2) == expected


@pytest.mark.parametrize("options", [{"relative_features": True}, {"backend": "linear"}], ids=str)
def test_each_system_may_have_its_own_features(rows, write, options):
    X = rows[FEATURES].to_numpy()
    X = X if "relative_features" in options else sparse.csr_matrix(X)
    ranker = br.Ranker(n_jobs=1, **options).fit(X, rows["y"], qid=rows["qid"])
    scores = ranker.predict(X, qid=rows["qid"])
    result = br.compare({"live": rows["y"], "new": scores}, rows["y"], qid=rows["qid"])
    html = write(result, models={"new": ranker}, X={"new": X}, n_queries=1)
    swap = re.search(r"What put ↑ row (\d+) above ↓ row (\d+)", Page(html).text)
    risen, fallen = scores[list(map(int, swap.groups()))]
    assert float(tables(html, "movers")[0][-1][-1]) == pytest.approx(risen - fallen, rel=0.01)


def test_a_cascade_is_shown_without_its_features(rows, write):
    stage = br.Ranker(n_estimators=2, n_jobs=1)
    cascade = br.CascadeRanker(stage, stage).fit(rows[FEATURES], rows["y"], qid=rows["qid"])
    systems = {"live": rows["y"], "new": cascade.predict(rows, qid=rows["qid"])}
    html = write(br.compare(systems, rows["y"], qid=rows["qid"]), models={"new": cascade}, X=rows)
    assert "new is a cascade" in html
    assert tables(html, "order")


def test_so_are_linear_trees(rows, write):
    params = {"linear_tree": True, "verbose": -1, "num_threads": 1}
    model = lgb.train(params, lgb.Dataset(rows[FEATURES], rows["y"]), 2)
    systems = {"live": rows["y"], "new": model.predict(rows[FEATURES])}
    html = write(br.compare(systems, rows["y"], qid=rows["qid"]), models={"new": model}, X=rows)
    assert "new cannot be explained" in html


def test_bad_arguments_leave_the_old_page(rows, models, result, write, tmp_path):
    old = write(result)
    swapped = {"live": models["new"], "new": models["live"]}
    faults = [
        ({"models": models}, "pass both the models"),
        ({"models": models["new"], "X": rows}, "by their systems' names"),
        ({"models": {"old": models["live"]}, "X": rows}, "must be one of 'live', 'new'"),
        ({"models": models, "X": {"live": rows}}, "no features for system 'new'"),
        ({"models": models, "X": rows[:50]}, "X has 50 rows"),
        ({"models": {"new": "new".upper}, "X": rows}, "is not a Ranker"),
        ({"models": models, "X": rows[["a"]]}, "lacks the columns"),
        ({"models": swapped, "X": rows}, "cannot explain them"),
        (
            {
                "models": models,
                "X": rows.sort_index().reset_index(drop=True)[FEATURES].to_dict("records"),
            },
            "cannot explain them",
        ),
        ({"models": models, "X": rows.sort_index()}, "same index labels in different orders"),
        ({"items": rows["a"].sort_index()}, "same index labels in different orders"),
        ({"items": [1, 2]}, "items has 2 values"),
        ({"query_text": rows["a"]}, "must be the same for all rows of a query"),
        ({"n_queries": -1}, "n_queries must be"),
    ]
    for options, message in faults:
        with pytest.raises((ValueError, TypeError), match=message):
            write(result, **options)
    assert [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()] == [old]


def test_a_long_query_shows_its_top_and_the_row_that_fell(write):
    live = -np.arange(50_000.0)
    new = np.append(-40_000.5, live[1:])
    _, after = tables(write(one_query(live, new, live == 0)), "order")
    assert after[10:] == [["⋮"], ["40,001", "↓ row 0", "1", "1"]]


def test_ties_and_rows_that_were_not_retrieved_are_marked(write):
    retrieved = {"live": [True] * 3, "new": [True, True, False]}
    result = one_query([3, 2, 1], [0, 0, np.nan], [1, 0, 1], retrieved=retrieved, row_id=[*"xyz"])
    before, after = tables(write(result), "order")
    assert [row[3] for row in before] == ["1=", "1=", "-"]
    assert [row[1] for row in after] == ["↓ x", "↑ y"]


def test_the_page_has_the_scores_as_they_were_compared(write):
    new = np.array([0.0, 1.0])
    result = one_query([1, 0], new, [1, 0])
    expected = write(result)
    new[:] = [1, 0]
    assert write(result) == expected


def test_a_losing_segment_is_listed_first_with_queries_of_its_own(write):
    qid = np.repeat(np.arange(3000), 2)
    y = np.tile([1, 0], 3000)
    systems = {"live": y, "new": np.where(qid % 150 == 99, -y, y)}
    html = write(br.compare(systems, y, qid=qid, segments=qid % 150))
    in_view, folded = tables(html, "figures segments")
    assert in_view[0][:2] == ["99", "20"]
    assert len(in_view) + len(folded) == 150
    assert "new loses on 20 queries by ndcg@10 in the segment 99" in html


@pytest.mark.parametrize(
    ("options", "fallen"),
    [
        ({"metric": "ndcg"}, "c"),
        ({"metric": "ndcg@1"}, "a"),
        ({"metric": "mrr"}, "a"),
        ({"metric": "mrr", "threshold": 2}, "c"),
        ({"metric": "dcg", "position": [2] + [1] * 7, "propensities": [1, 0.02]}, "a"),
    ],
)
def test_the_marked_fall_is_the_one_that_cost_this_metric_most(write, options, fallen):
    labels = [1, 0, 4, 0, 0, 0, 0, 0]
    live = [8, 7, 6, 5, 4, 3, 2, 1]
    new = [7, 8, 0, 5, 4, 3, 2, 1]
    html = write(one_query(live, new, labels, row_id=[*"abcdefgh"], **options))
    before, _ = tables(html, "order")
    assert [row[1] for row in before if "↓" in row[1]] == [f"↓ {fallen}"]
    n_relevant = 1 if "threshold" in options else 2
    assert html.count(' relevant">') == 2 * n_relevant
