"""What a table can be read from: one or more files, a plate's grids, a data frame, or Parquet."""
