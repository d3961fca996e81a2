"""The watches' definitions and revisions, and their alert quotas."""
