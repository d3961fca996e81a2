"""Changes to the state that a command can also make while the daemon is stopped."""
