"""Training each watch's model, and its cold start."""
