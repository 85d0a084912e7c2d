"""What the command line calls and Python users import."""
