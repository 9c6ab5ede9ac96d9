"""The Java libraries of Vespa and RankLib give every row the ranker's score."""

import json
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import boostrank as br
from boostrank.cli.main import main
from tests.engines.cases import HOSTS, export_case, ranker_for
from tests.engines.live.manual import recipe
from tests.engines.live.servers import installed

JARS = installed("ENGINE_JARS")
VESPA_NAMES = {
    "bm25": "bm25(title)",
    "price": "attribute(price)",
    "stars": "closeness(field,embedding)",
    "change": "fieldMatch(title).completeness",
}


@pytest.fixture(scope="module")
def score(tmp_path_factory):
    """Return a function that scores lines of features with an engine's library."""
    folder = tmp_path_factory.mktemp("java")
    classpath = f"{JARS}/*:{folder}"
    source = Path(__file__).with_name("Score.java")
    subprocess.run(["javac", "-proc:none", "-cp", classpath, "-d", folder, source], check=True)

    def run(engine, model, lines):
        rows = folder / "rows.txt"
        rows.write_text("\n".join(lines))
        command = [
            "java",
            "-XX:TieredStopAtLevel=1",
            "-cp",
            classpath,
            "Score",
            engine,
            model,
            rows,
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        printed = [line.split() for line in done.stdout.splitlines()]
        return np.array([words[1] for words in printed if words[:1] == ["score"]], float)

    return run


@pytest.mark.parametrize("backend", HOSTS)
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("plain", {}),
        ("text", {}),
        ("text", {"codes": True}),
        ("plain", {"missing_as_zero": True}),
        ("unusual", {}),
    ],
)
def test_vespa(score, backend, kind, options, tmp_path):
    path = tmp_path / "model.json"
    names = None if kind == "unusual" else VESPA_NAMES
    case = export_case(ranker_for(kind, backend), path, "vespa", names=names, **options)
    # The rows are in float64, as Vespa's features are.
    case.check(score("vespa", path, map(json.dumps, case.documents())))


@pytest.mark.parametrize("backend", HOSTS)
@pytest.mark.parametrize("kind", ["plain", "text", "unusual"])
def test_ranklib(score, backend, kind, tmp_path):
    path = tmp_path / "model.txt"
    names = None if kind == "unusual" else {"bm25": 9, "price": "</ensemble>\n<tree>&é"}
    options = {"names": names, "codes": True, "missing_as_zero": True}
    case = export_case(ranker_for(kind, backend), path, "ranklib", **options)
    lines = []
    for document in case.documents():
        pairs = [f"{number}:{document[number]!r}" for number in sorted(document, key=int)]
        lines.append(" ".join(["0 qid:1", *pairs, "10:0"]))  # RankLib reads up to the last one.
    scores = score("ranklib", path, lines)
    case.check(scores)
    assert scores.min() > 0


def test_the_ranklib_recipe_in_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = br.make_ranking(40, n_features=5, mean_size=20)
    X = data.X + 100  # A zero would be left out of the file.
    dump_svmlight_file(X, data.y, "log.txt", zero_based=False, query_id=data.qid)
    train, export, java = map(shlex.split, recipe("engines.md", "sh").splitlines()[:3])
    assert main(train[1:]) == 0
    assert main(export[1:]) == 0
    (jar,) = JARS.glob("RankyMcRankFace*.jar")
    Path("RankyMcRankFace.jar").symlink_to(jar)
    subprocess.run(java, check=True, timeout=120)
    ranker = br.load("films.brk")
    expected = ranker.predict(X) + ranker.export("again.txt", "ranklib").shift
    np.testing.assert_allclose(np.loadtxt("scores.txt")[:, 2], expected, rtol=0, atol=1e-5)
