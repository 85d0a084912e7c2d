"""What visits the rows: the summary itself, and whatever a summary cannot answer.

A file is parsed once. Every later pass runs over the `Replay` of its parsed blocks.
"""
