"""What `review` and a team's `study` share: a state file, a queue and the review page."""
