import doctest
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = sorted((ROOT / "boostrank").glob("*/**/*.py"))


def test_importing_loads_nothing_heavy_and_objectives_need_only_numba(python):
    printed = python(
        "import os, sys; before = dict(os.environ); import boostrank as br\n"
        "heavy = {'numba', 'pandas', 'sklearn', 'lightgbm', 'xgboost', 'cupy'}\n"
        "print(heavy & set(sys.modules))\n"
        "br.LambdaRank().gradients([1, 0], [0, 0], group=[2])\n"
        "print(heavy & set(sys.modules), before == dict(os.environ))"
    )
    assert printed.splitlines() == ["set()", "{'numba'} True"]


@pytest.mark.parametrize(
    ("module", "use", "extra"),
    [
        ("xgboost", "br.Ranker(backend='xgboost').fit([[0], [1]], [0, 1], [1, 1])", "xgboost"),
        ("torch", "br.TorchLoss", "torch"),
        ("distributed", "br.DaskRanker", "dask"),
    ],
)
def test_a_missing_extra_gives_a_one_line_hint(python, module, use, extra):
    printed = python(
        f"import boostrank as br, sys; br.Ranker; sys.modules[{module!r}] = None\ntry: "
        f"{use}\nexcept ImportError as e: print(e)"
    )
    assert printed == f"{module} is not installed. Install boostrank with its [{extra}] extra.\n"


@pytest.mark.parametrize(
    "path", [path for path in SOURCES if ">>>" in path.read_text()], ids=lambda path: path.stem
)
def test_docstring_examples(path):
    module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    result = doctest.testmod(module)
    assert result.attempted and not result.failed


PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_in_the_manual_run(page, python, tmp_path):
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    if "import torch" in code:
        pytest.importorskip("torch")
    (tmp_path / "example.py").write_text(code)
    python(
        "import runpy; runpy.run_path('example.py', run_name='__main__')",
        tmp_path,
        PYTHONPATH=str(ROOT),
    )


def test_links_in_the_manual_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
