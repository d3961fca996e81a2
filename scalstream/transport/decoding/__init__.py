"""Bytes to documents and labels, for every command.

There are two steps. `parsing.py` turns a record's bytes into a value, and `documents.py` turns a
value into documents, by the paths in one `Documents`. `records.py` joins them for a stream, and
takes any other first step.

No error here repeats the record's content, so each may be logged.
"""
