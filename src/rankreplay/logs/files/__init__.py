"""Find the tables of a log, and cut them into slices that can be read one at a time."""
