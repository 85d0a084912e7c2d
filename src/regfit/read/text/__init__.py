"""Bytes from a path, a pipe or a workbook, their encoding, and the syntax of CSV."""
