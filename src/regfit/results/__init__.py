"""Results as data that describes itself, and as sentences and tables. Nothing here knows a kind of model."""
