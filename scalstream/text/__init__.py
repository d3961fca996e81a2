"""Text to features: tokenise, hash, weigh."""
