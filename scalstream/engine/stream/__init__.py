"""What is kept of the stream: the window's sample, and its counts."""
