import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest

import boostrank as br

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


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if code_blocks(page, "python")], ids=lambda page: page.stem
)
def test_examples_in_the_manual_run(page, python, tmp_path):
    """A page's ``python`` blocks run as one script. Examples that need a GPU are marked ``py``."""
    code = "\n".join(code_blocks(page, "python"))
    if "import torch" in code:
        pytest.importorskip("torch")
    if page.stem == "tutorial":
        code += tutorial_checks(page)
    (tmp_path / "example.py").write_text(code)
    python(
        "import runpy; runpy.run_path('example.py', run_name='__main__')",
        tmp_path,
        PYTHONPATH=str(ROOT),
    )


def tutorial_checks(page):
    """Return code that checks the tutorial's conclusion and runs its commands."""
    lines = [
        "assert result.table.loc['model', 'low'] > 0.05",
        "from boostrank.cli.main import main",
    ]
    (commands,) = code_blocks(page, "sh")
    for command in commands.splitlines():
        lines.append(f"assert main({shlex.split(command)[1:]}) == 0")
    return "\n".join(lines)


def anchors(page):
    """Return the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_in_the_manual_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            assert anchor in anchors(target), link


def test_the_reference_lists_every_public_name():
    reference = "".join(page.read_text() for page in ROOT.glob("docs/reference/*.rst"))
    listed = re.findall(r"\.\. auto(?:class|function):: boostrank\.(\w+)$", reference, re.MULTILINE)
    assert sorted(listed) == sorted([*br.__all__, "DaskRanker", "TorchLoss"])


def test_the_architecture_page_names_files_that_exist():
    page = (ROOT / "docs" / "architecture.md").read_text()
    paths = re.findall(r"`(\w+/[\w/]+\.(?:py|pyi|html))`", page)
    assert len(paths) > 40
    for path in paths:
        assert (ROOT / path).exists() or (ROOT / "boostrank" / path).exists(), path
