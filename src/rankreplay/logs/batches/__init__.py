"""Bring the rows of each request together, check the requests, and keep the batches."""
