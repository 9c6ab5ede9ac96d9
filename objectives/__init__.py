"""Each objective's loss in plain NumPy, for one query. The tests hold the kernels to these."""
