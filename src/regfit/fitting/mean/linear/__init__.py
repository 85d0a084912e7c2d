"""The mean that is a sum of terms."""
