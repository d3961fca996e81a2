"""Bytes to documents and labels."""
