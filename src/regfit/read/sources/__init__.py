"""What a table can be read from: one or more files, a data frame, or Parquet."""
