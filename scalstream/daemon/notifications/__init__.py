"""Tells destinations of high-priority alerts and events.

`outbox.py` decides what waits, in the transaction that stores the alert. Each destination's thread
(`sender.py`) reads from the state file what waits for it, and `notifier.py` is the main thread's
side of those threads.
"""
