"""What prediction needs from a fit: no rows, and nothing executable."""
