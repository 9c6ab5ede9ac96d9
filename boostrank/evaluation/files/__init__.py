"""Apply saved models, and TREC runs, to data files. The command line is built on these."""
