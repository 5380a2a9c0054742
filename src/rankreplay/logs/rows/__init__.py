"""Give columns their roles, and check each row."""
