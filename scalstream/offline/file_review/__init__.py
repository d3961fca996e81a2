"""`scalstream review`: people audit one file, with no daemon."""
