"""Bridges between the review queue and other labelling tools."""
