"""Whole jobs: the only place that joins the parts."""
