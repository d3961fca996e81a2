"""Checks an installation as the daemon would meet it, and says what to fix. It changes nothing."""
