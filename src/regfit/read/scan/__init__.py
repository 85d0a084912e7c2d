"""One text file's rows as typed blocks: `reader` drives `parser`, which may hand a chunk to `arrow`."""
