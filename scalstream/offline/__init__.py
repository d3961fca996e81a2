"""What runs without a daemon: simulations, the review of one file, and the study of context."""
