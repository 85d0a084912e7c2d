"""The mean: a sum of terms, or a curve that is not linear in its parameters."""
