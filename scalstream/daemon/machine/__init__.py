"""The built-in machine judge in the daemon: its thread, and the main thread's side of it."""
