"""From a summary of the rows to a frozen result. Nothing here sees a row."""
