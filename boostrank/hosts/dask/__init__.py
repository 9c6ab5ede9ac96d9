"""Hold data on a Dask cluster, and train there through each host's own distributed training."""
