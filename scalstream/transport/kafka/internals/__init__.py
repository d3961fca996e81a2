"""All that uses kafka-python's private parts, each for want of a public one.

So pyproject.toml holds it to the release that was tested. Read these files against a new one.
"""
