"""Evidence in, estimates out: sums per bucket, formulas over them, and one interval for all."""

from rankreplay.estimators.evidence import Evidence, totals_of
from rankreplay.estimators.formulas import Formula, Sums, dm, dr, iw, sndr, sniw
from rankreplay.estimators.intervals import Estimate, estimate
from rankreplay.estimators.totals import BUCKETS, Totals, buckets_of, merge, sum_by_bucket

__all__ = [
    "BUCKETS",
    "Estimate",
    "Evidence",
    "Formula",
    "Sums",
    "Totals",
    "buckets_of",
    "dm",
    "dr",
    "estimate",
    "iw",
    "merge",
    "sndr",
    "sniw",
    "sum_by_bucket",
    "totals_of",
]
