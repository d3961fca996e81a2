"""The engine on files and synthetic streams, with simulated reviewers."""
