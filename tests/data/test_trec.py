"""Judgments and runs as people publish them."""

import pytest

import boostrank as br

QRELS = "9 0 a 2\n9 0 b 0\n10 0 007 1\n"
RUN = "9 Q0 a 1 0.5 x\n9 Q0 b 2 0.25 x\n10 Q0 007 1 3 x\n"


@pytest.fixture
def read(tmp_path):
    def read(qrels, run, encoding="utf-8"):
        (tmp_path / "qrels").write_text(qrels, encoding)
        (tmp_path / "run").write_text(run)
        return br.read_trec(tmp_path / "qrels", tmp_path / "run")

    return read


@pytest.mark.parametrize(
    "qrels",
    [
        "# judged twice\n" + QRELS.replace("\n", " # 3 votes\n"),
        QRELS.replace("\n", " assessor7\n"),
        "query-id\tcorpus-id\tscore\n9\ta\t2\n9\tb\t0\n10\t007\t1\n",
        "score\tquery-id\tcorpus-id\n2\t9\ta\n0\t9\tb\n1\t10\t007\n",
    ],
)
def test_judgments_with_more_or_fewer_fields(read, qrels):
    run = read(qrels, RUN)
    assert run.doc_id.tolist() == ["007", "b", "a"]
    assert run.y.tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("qrels", "run", "message"),
    [
        (QRELS.replace("9 ", "09 "), RUN, "'09' and as '9'"),
        (QRELS.replace("9 ", "Q09 "), RUN.replace("9 ", "q9 "), "'Q09' and as 'q9'"),
        (QRELS, RUN.replace("9 ", "9.0 "), "'9' and as '9.0'"),
        (QRELS, "10 Q0 7 1 3 x\n", "document as '007' and as '7'"),
        (QRELS + "9 0 c 3 1\n", RUN, "Each line must be"),
        (QRELS + "9 0 c 1_0\n", RUN, "no finite label"),
    ],
)
def test_doubtful_ids_and_labels_are_refused(read, qrels, run, message):
    with pytest.raises(ValueError, match=message):
        read(qrels, run)


def test_utf_16_is_named(read):
    with pytest.raises(ValueError, match="UTF-16"):
        read(QRELS, RUN, "utf-16")


def test_a_run_with_no_tag(read):
    with pytest.raises(ValueError, match="has only 5 of the 6 fields"):
        read(QRELS, RUN.replace(" x", ""))


def test_a_run_of_other_documents_is_reported(read, recwarn):
    read(QRELS, "9 Q0 007 1 0.5 x\n")  # It is wrong for this query, but its ids are in use.
    assert not recwarn
    with pytest.warns(UserWarning, match="no document in common.*'a' in one and 'doc_a'"):
        read(QRELS, "9 Q0 doc_a 1 0.5 x\n")


def test_trec_files(tmp_path):
    qrels = tmp_path / "qrels"
    run = tmp_path / "run"
    qrels.write_bytes(b"\xef\xbb\xbf007 0 NA 2\r\n\r\n007\t0\tb\t-1\r\n8 0 c 1\r\n")
    run.write_text("007 Q0 b 1 0.5 x\n9 Q0 b 1 0.5 x\n")
    joined = br.read_trec(qrels, run)
    assert joined.doc_id.tolist() == ["b", "NA"]
    assert joined.y.tolist() == [0, 2]
    assert joined.retrieved.tolist() == [True, False]
    assert br.read_trec(qrels, run, complete=True).qid.tolist() == ["007", "007", "8"]
    for text, message in {
        "007 Q0 b 1 0.5 x\n" * 2: "repeats",
        "007 Q0 b 1 0,5 x\n": "no finite score",
        "007 b 0.5\n": "Each line must be",
    }.items():
        run.write_text(text)
        with pytest.raises(ValueError, match=message):
            br.read_trec(qrels, run)
