"""Reviews that need no daemon: one job, one state file, and the review page."""
