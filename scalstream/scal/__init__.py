"""The audit: Algorithm 2 of Cormack and Grossman (2016) as a resumable state machine."""
