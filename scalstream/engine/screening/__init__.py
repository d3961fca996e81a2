"""Documents and a policy in, a digest out. It is pure, and holds no state."""
