import shutil
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import boostrank as br
from boostrank.core.runtime import jit

pytestmark = pytest.mark.skipif(bool(numba.config.BOUNDSCHECK), reason="tests compilation itself")

GRADIENT = "import boostrank as br; print(br.RankSVM().gradients([1, 0], [0, 0], group=[2])[0][1])"


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(
        Path(br.__file__).parent,
        tmp_path / "boostrank",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    return tmp_path


def test_a_second_process_hits_the_cache_and_an_edit_misses_it(python, copy):
    def run():
        return python(
            GRADIENT,
            copy,
            NUMBA_DEBUG_CACHE="1",
            NUMBA_CACHE_DIR=str(copy / "cache"),
            PYTHONDONTWRITEBYTECODE="",
        )

    assert "data saved" in run()
    second = run()
    assert "data loaded" in second and "data saved" not in second and second.endswith("2.0\n")
    losses = copy / "boostrank" / "objectives" / "pairs" / "losses.py"
    losses.write_text(losses.read_text().replace("-2 * shortfall", "-3 * shortfall"))
    assert run().endswith("3.0\n")


def test_each_layer_has_a_digest_of_its_own():
    layers = ["", "core", "objectives", "metrics", "forest", "no such layer"]
    assert len({jit.source_digest(layer) for layer in layers}) == len(layers)


def test_an_install_with_nowhere_to_write_still_works(python, copy):
    for package in (copy / "boostrank").rglob("__init__.py"):
        (package.parent / "__pycache__").touch()  # A file in the way stops even root.
    blocked = str(copy / "boostrank" / "py.typed")
    assert (
        python(GRADIENT, copy, HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR="") == "2.0\n"
    )
    assert not list(copy.rglob("*.nbi"))


def zero_a_block(content):
    middle = len(content) // 2
    return content[:middle] + bytes(64) + content[middle + 64 :]


DAMAGE = {
    "zeroed block": zero_a_block,
    "truncated": lambda content: content[: len(content) // 2],
    "empty": lambda content: b"",
}


def double(values):
    for row in range(len(values)):
        values[row] *= 2


@pytest.fixture
def run_anew(tmp_path, monkeypatch):
    """Run a small kernel as a new process would, and return whether it came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(double, "__module__", "boostrank.core")  # Only ours are cached.

    def run(dtype=np.float64):
        kernel = jit.compiled.__wrapped__(double)
        values = np.arange(3, dtype=dtype)
        kernel(values)
        assert values.tolist() == [0, 2, 4]
        return bool(kernel.stats.cache_hits)

    return run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_rebuilt(run_anew, tmp_path, damage, suffix):
    run_anew()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert not run_anew()
    assert run_anew()


def test_code_for_other_argument_types_is_never_run(run_anew, tmp_path):
    run_anew(np.float64)
    run_anew(np.int32)
    for_floats, for_integers = sorted(tmp_path.rglob("*.nbc"))
    shutil.copy(for_floats, for_integers)
    assert not run_anew(np.int32)
    assert run_anew(np.int32)
    assert run_anew(np.float64)


@pytest.mark.skipif(sys.platform == "win32", reason="has no limit on file sizes")
def test_a_full_disk_only_loses_the_cache(python, tmp_path):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))\n"
    assert python(no_room + GRADIENT, NUMBA_CACHE_DIR=str(tmp_path)) == "2.0\n"
    assert not list(tmp_path.rglob("*.tmp.*"))


def test_a_users_loss_is_compiled_to_vector_instructions(monkeypatch):
    def exponential(margin):
        return np.exp(-margin), -np.exp(-margin), np.exp(-margin)

    kernels = []

    def recording(function):
        kernels.append(jit.compiled(function))
        return kernels[-1]

    monkeypatch.setattr("boostrank.core.runtime.query_loop.compiled", recording)
    br.PairObjective(pair_loss=exponential).gradients([1, 0], [0, 0], group=[2])
    (users,) = [kernel for kernel in kernels if ("exponential" in str(kernel.py_func.ingredients))]
    (code,) = users.inspect_llvm().values()
    assert "x float>" in code and "@llvm.exp" not in code and "@expf" not in code


def test_everything_agrees_without_the_compiler(python):
    code = (
        "import boostrank as br, numpy as np; rng = np.random.default_rng(0)\n"
        "y, s = rng.integers(4, size=60), rng.normal(size=60)\n"
        "for name in 'auto ranksvm yetirank xendcg listnet logistic'.split():\n"
        "    print(*br.objective(name).gradients(y, s, group=[7, 53])[0])\n"
        "print(*br.Multiclass().gradients(y, rng.normal(size=(60, 4)))[0].ravel())\n"
        "sampled = br.lightgbm_params('mse')['objective']\n"
        "print(*sampled(np.arange(3000) % 9 // 8 * 1e4, np.zeros(3000))[0][8::9])\n"
        "print(br.evaluate(y, s, group=[7, 53])['ndcg@10'])"
    )
    plain, compiled = (
        np.array(python(code, NUMBA_DISABLE_JIT=flag).split(), float) for flag in "10"
    )
    np.testing.assert_allclose(plain, compiled, atol=1e-5)
