"""Results in each format. A format is one file and a line in `formats`, and knows no statistics."""
