"""Reference forms of the objectives, in plain NumPy. This is not `boostrank.objectives`.

That package holds the compiled kernels that train models. This folder is not installed, and the
library never imports it. It states each loss as simply as possible, however slowly, for readers
and for the tests that hold the kernels to it. README.md derives the formulas.

Unless a function says otherwise, ``y`` holds one query's labels and ``s`` its scores.
"""
