"""`compare` with several metrics and with segments. Synthetic data."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from scipy import stats

import boostrank as br
from boostrank.evaluation.statistics import holm, sign_flip_range

METRICS = ["ndcg@3", "mrr"]


@pytest.fixture
def rows(rng):
    """600 shuffled queries of 5 rows. ``new`` is better, except in NZ, where it is backwards."""
    qid = np.repeat(np.arange(600), 5)
    y = np.tile([2, 1, 0, 0, 0], 600)
    country = np.where(qid < 30, "NZ", np.where(qid % 2, "DE", "FR"))
    frame = pd.DataFrame({"qid": qid, "y": y, "country": country, "device": qid % 3})
    for name, noise in {"live": 2, "same": 2, "good": 1}.items():
        frame[name] = y + noise * rng.normal(size=len(y))
    frame["new"] = np.where(country == "NZ", -frame["good"], frame["good"])
    return frame.sample(frac=1, random_state=0)


def compared(rows, *names, **options):
    systems = {name: rows[name] for name in names}
    return br.compare(systems, rows["y"], qid=rows["qid"], **options)


def test_each_metric_has_the_figures_that_it_has_alone(rows):
    result = compared(rows, "live", "same", "new", metric=METRICS)
    for name in METRICS:
        alone = compared(rows, "live", "same", "new", metric=name)
        uncorrected = alone.table.columns.drop(["p_holm", "significant"])
        pd.testing.assert_frame_equal(result.table.loc[name, uncorrected], alone.table[uncorrected])
        np.testing.assert_array_equal(result.per_query[name], alone.per_query)
        assert result.worst_queries("new", 3, name).equals(alone.worst_queries("new", 3))
    tested = result.table.dropna(subset="p_value").sort_values("p_value")
    expected = np.maximum.accumulate(tested["p_value"] * [4, 3, 2, 1]).clip(upper=1)
    np.testing.assert_allclose(tested["p_holm"], expected)


def test_a_segment_is_scipys_paired_test_of_its_queries(rows):
    result = compared(rows, "live", "same", metric=METRICS, segments=rows["country"])
    country = rows.groupby("qid")["country"].first()
    for (segment, name), row in result.by_segment.xs("same", level="system").iterrows():
        values = result.per_query[name].loc[country.index[country == segment]]
        test = stats.ttest_rel(values["same"], values["live"])
        assert row["mean"] == pytest.approx(values["same"].mean())
        assert row["p_value"] == pytest.approx(test.pvalue)
        assert (row["low"], row["high"]) == pytest.approx(test.confidence_interval())


def test_weights_and_groups_apply_within_segments(rows):
    rows = rows.assign(weight=1 + rows["qid"] % 4, user=rows["qid"] // 6)
    german = rows[rows["country"] == "DE"]
    whole = compared(
        rows, "live", "same", segments=rows["country"], weight=rows["weight"], groups=rows["user"]
    )
    alone = compared(german, "live", "same", weight=german["weight"], groups=german["user"])
    columns = ["mean", "low", "high", "p_value", "wins"]
    found = whole.by_segment.loc[("DE", "ndcg@10", "same"), columns]
    assert found.tolist() == pytest.approx(alone.table.loc["same", columns].tolist())
    assert np.isnan(whole.by_segment.loc[("NZ", "ndcg@10", "same"), "p_value"])  # Five users


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_each_column_divides_the_queries_in_its_own_way(rows, kind):
    rows = rows.sort_index()
    columns = {name: rows[name].tolist() for name in ("country", "device")}
    table = compared(rows, "live", "new", segments=kind(columns)).by_segment
    for name in columns:
        alone = compared(rows, "live", "new", segments=rows[name]).by_segment
        assert table.loc[name, "mean"].to_dict() == alone["mean"].to_dict()


@pytest.mark.parametrize(
    ("names", "segmented", "verdict"),
    [
        (("live", "good"), True, "better"),
        (("good", "live"), True, "worse"),
        (("live", "same"), True, "unclear"),
        (("live", "new"), False, "better"),
        (("live", "new"), True, "mixed"),
        (("new", "live"), True, "worse"),
    ],
)
def test_the_verdict(rows, names, segmented, verdict):
    result = compared(rows, *names, metric=METRICS, segments=rows["country"] if segmented else None)
    assert result.verdict(names[1]) == verdict
    assert result.is_worse(names[1]) == (verdict in ("worse", "mixed"))
    assert ("worse in the segment NZ" in repr(result)) == (verdict == "mixed")
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_a_loss_on_a_later_metric_counts():
    y = [1, 1, 0, 0, 0] * 30
    systems = {"live": [4, 3, 5, 2, 1] * 30, "new": [5, 1, 4, 3, 2] * 30}
    result = br.compare(systems, y, group=[5] * 30, metric=["mrr", "recall@3"])
    assert repr(result).endswith("new is better than live on mrr, but worse on recall@3.")
    assert result.is_worse("new")


def test_a_lower_loss_is_a_win(rng):
    y = np.tile([1, 0, 0], 50)
    systems = {"live": rng.normal(size=150), "new": 3 * y + rng.normal(size=150)}
    result = br.compare(systems, y, group=[3] * 50, metric="winner_log_loss")
    row = result.table.loc["new"]
    assert row["difference"] < 0
    assert row["wins"] == (result.per_query["new"] < result.per_query["live"]).sum()
    assert result.verdict("new") == "better"
    assert (result.worst_queries("new")["difference"] > 0).all()


def test_segments_at_most_double_an_overall_p_value(rows):
    alone = compared(rows, "live", "new").table.at["new", "p_holm"]
    segmented = compared(rows, "live", "new", segments=rows["qid"] % 50).table.at["new", "p_holm"]
    assert alone <= segmented <= 2.000001 * alone


def test_shares_divide_the_level_and_are_passed_on():
    adjusted = holm(np.array([0.02, 0.004, 0.3]), shares=np.array([2.0, 1.0, 1.0]))
    np.testing.assert_allclose(adjusted, [0.02 * 3 / 2, 0.004 * 4, 0.3])


def test_the_range_of_the_sign_flips_holds_the_exact_p_value(rng):
    for shift in (0, 1, 5):
        differences = np.append(shift + rng.normal(size=9), 0)
        exact = stats.permutation_test((differences,), np.sum, permutation_type="samples").pvalue
        least, most = sign_flip_range(differences)
        assert least <= exact <= most
    assert least == exact


def test_the_randomization_test_can_find_one_segment_among_hundreds():
    qid = np.repeat(np.arange(6000), 2)
    y = np.tile([1, 0], 6000)
    segment = np.where(qid < 40, -1, qid % 400)
    systems = {"live": y, "new": np.where(segment == -1, -y, y)}
    result = br.compare(systems, y, qid=qid, segments=segment, test="randomization")
    assert result.by_segment.loc[(-1, "ndcg@10", "new"), "significant"]


def test_equal_systems_seldom_differ_anywhere():
    rng = np.random.default_rng(0)
    qid = np.repeat(np.arange(240), 3)
    y = np.tile([1, 0, 0], 240)
    uncorrected = corrected = 0
    for _ in range(100):
        systems = {name: y + rng.normal(size=len(y)) for name in "ab"}
        result = br.compare(systems, y, qid=qid, metric=METRICS, segments=qid % 12, n_jobs=1)
        tests = pd.concat([result.table, result.by_segment])
        uncorrected += (tests["p_value"] < 0.05).any()
        corrected += tests["significant"].any()
    assert uncorrected > 25
    assert corrected <= 9


@pytest.mark.filterwarnings("error")
def test_tiny_empty_and_missing_segments_are_listed_but_not_tested(rows, tmp_path):
    rows.loc[rows["qid"] == 0, "y"] = 0
    segment = rows["qid"].map({0: "skipped", 1: "tiny"})
    result = compared(rows, "live", "new", segments=segment)
    table = result.by_segment.xs("new", level="system")
    assert (table["wins"] + table["ties"] + table["losses"]).tolist() == [0, 1, 598]
    assert table["p_value"].notna().tolist() == [False, False, True]
    assert "(missing)" in [
        label.get_text() for label in result.plot(ax=Figure().add_subplot()).get_yticklabels()
    ]
    result.report(tmp_path / "page.html")


def test_a_column_of_too_many_values_is_refused():
    qid = np.arange(10_001)
    with pytest.raises(ValueError, match="10,001 different values"):
        br.compare({"a": qid, "b": qid}, np.ones(len(qid)), qid=qid, segments=qid / 7)


def test_missed_items_and_ids_that_span_columns_are_as_in_evaluate(rows, tmp_path):
    ids = pd.DataFrame({"user": rows["qid"] // 2, "week": rows["qid"] % 2})
    missed = (pd.DataFrame({"user": [0, 0, 999], "week": [0, 1, 0]}), 2)
    options = {"qid": ids, "missed": missed}
    systems = {"live": rows["live"], "new": rows["new"]}
    result = br.compare(systems, rows["y"], segments=rows["country"], **options)
    alone = br.evaluate(rows["y"], rows["new"], segment=rows["country"], **options)
    assert result.table.at["new", "mean"] == pytest.approx(alone["ndcg@10"])
    means = result.by_segment.xs("new", level="system")["mean"]
    np.testing.assert_allclose(means, alone.by_segment["mean"])
    assert result.per_query.index.names == ["user", "week"]
    result.report(tmp_path / "page.html")
    user, week = result.worst_queries("new").index[0]
    assert f">{user}, {week}<" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_number_is_not_shown_as_another_columns_truth_value(rows):
    segments = {"is_german": rows["country"] == "DE", "device": rows["device"]}
    table = compared(rows, "live", "new", segments=segments).by_segment
    assert list(map(str, table.loc["device"].index.unique("segment"))) == ["0", "1", "2"]
    assert len(table.loc["is_german"].xs("True", level="segment")) == 2


def test_the_printed_summary_agrees_with_its_figures():
    qid = np.repeat(np.arange(100), 2)
    y = np.tile([1, 0], 100)
    systems = {"live": np.where(qid < 5, -y, y), "new": y}
    segments = np.where(qid == 99, "rare", None)
    result = br.compare(systems, y, qid=qid, metric=["mrr", "map"], segments=segments)
    assert result.table.at[("mrr", "new"), "low"] > 0
    assert result.verdict("new") == "unclear"
    assert str(result).endswith("before allowing for the number of tests.")
    assert "0 of 1 segments, and 1 too small to test" in str(result)
    assert "\n(missing) " in str(result)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_score_is_traced_to_its_system(bad):
    with pytest.raises(ValueError, match="The scores of 'live' must be finite, but row 1"):
        br.compare({"new": [1, 0], "live": [1, bad]}, [1, 0], group=[2])
