"""Turn cells, however they are spelled, into numbers, ids and times."""
