"""From a solved problem to errors, tests and intervals. The kinds of model share these."""
