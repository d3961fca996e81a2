"""The threads beside the main one, and the events by which they reach it."""
