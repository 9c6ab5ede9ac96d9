"""Rules about a dataset's rows and columns, which the file readers and the rankers share."""
