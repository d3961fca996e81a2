"""Estimates in words, and as one self-contained HTML file."""
