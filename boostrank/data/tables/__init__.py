"""Tables with named columns, in CSV or Parquet."""
