"""The river model, and the batch solver behind refits and audits."""
