"""The command line: options in, text out. It imports NumPy only once a command runs."""
