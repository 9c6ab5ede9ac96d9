"""The kernels at the width of other processors."""

from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding

# It compiles the kernels of a pair, a list and a pointwise objective, the bundles and the sampler.
EVERY_KIND = """
import boostrank as br, numpy as np
from boostrank.core.runtime.processor import WIDTH

rng = np.random.default_rng(0)
sizes = np.append(rng.integers(1, 9, 2100), [33, 65, 130, 1100])
y, scores = rng.integers(4, size=sizes.sum()), rng.normal(size=sizes.sum())
grad, hess = br.Blend([(br.Auto(), 1), (br.XENDCG(), 1)]).gradients(y, scores, group=sizes)
br.lightgbm_params("mse")["objective"](y, scores)
"""
SAVE_KERNELS = """
import gc, pathlib, numba
dispatchers = [d for d in gc.get_objects() if type(d) is numba.core.registry.CPUDispatcher]
modules = [text for d in dispatchers for text in d.inspect_llvm().values()]
for number, text in enumerate(modules):
    pathlib.Path(f"{number}.ll").write_text(text)
np.save("terms.npy", [grad, hess])
print(WIDTH)
"""


@pytest.fixture(scope="module")
def generic(python, tmp_path_factory):
    """A folder with the results and the LLVM code of a processor that has no special features."""
    folder = tmp_path_factory.mktemp("generic")
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_BOUNDSCHECK": "0"}
    root = str(Path(__file__).parents[2])
    width = python(
        EVERY_KIND + SAVE_KERNELS, folder, PYTHONPATH=root, NUMBA_CACHE_DIR=str(folder), **settings
    )
    assert width == "8\n"
    return folder


def test_eight_lanes_agree_with_this_processor(generic):
    here = {}
    exec(EVERY_KIND, here)
    expected = [here["grad"], here["hess"]]
    np.testing.assert_allclose(np.load(generic / "terms.npy"), expected, rtol=1e-4, atol=1e-6)


def test_the_kernels_compile_to_arm_vector_instructions(generic):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine()
    assembly = ""
    for path in generic.glob("*.ll"):
        text = path.read_text()
        assert "llvm.x86" not in text
        module = binding.parse_assembly(text)
        module.triple = machine.triple
        module.data_layout = str(machine.target_data)
        assembly += machine.emit_assembly(module)
    for instruction in ("fdiv", "smin", "fsqrt"):  # From the pair loop, the sort and the sampler
        assert any(instruction in line and ".4s" in line for line in assembly.splitlines())
