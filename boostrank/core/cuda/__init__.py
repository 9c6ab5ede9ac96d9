"""Run work on a GPU. Nothing here imports CuPy until a GPU is asked for.

A *step* is a Python function of one item, such as a row or a query, and one GPU thread runs it for
each item. It is called once with symbols in place of numbers, which records its arithmetic
(`tracing`), and CuPy compiles that record (`device`). So a step can call the very formulas that the
CPU's kernels call. A `Program` is a list of steps over fixed buffers.

The threads of a step never read what another writes, and nothing is added atomically. So results
repeat exactly, and a plain loop over the items simulates a GPU faithfully.
"""
