"""Runs S-CAL over the reservoir, a round at a time."""
