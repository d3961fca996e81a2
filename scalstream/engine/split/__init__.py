"""The screener's and the coordinator's halves of the split form."""
