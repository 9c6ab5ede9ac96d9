"""Names for the kinds of argument that the public API takes.

Only type checkers read the libraries named here, so importing this module loads none of them.
"""

from typing import TYPE_CHECKING, TypeAlias

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import cupy
    import numpy as np
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from scipy import sparse

# One value for each row, such as labels, query ids or weights. Ids may also be a whole frame.
Column: TypeAlias = "ArrayLike | pd.Series | pl.Series | pa.Array | pa.ChunkedArray | cupy.ndarray"

# A table with named columns.
Frame: TypeAlias = "pd.DataFrame | pl.DataFrame | pa.Table"

# What a ranker takes as ``X``.
Features: TypeAlias = "Frame | ArrayLike | sparse.spmatrix | sparse.sparray | cupy.ndarray"

# Encoded features: numbers only, a row for each row of ``X``.
Matrix: TypeAlias = "np.ndarray | sparse.csr_matrix | cupy.ndarray"
