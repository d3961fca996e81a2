"""Days, weeks and months, each estimated from what the state file keeps of it."""
