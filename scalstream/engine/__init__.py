"""Screening and coordination, with no I/O and no clock."""
