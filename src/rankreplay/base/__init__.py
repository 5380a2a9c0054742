"""What every other part stands on: errors, kernels, threads, hashes and the batch."""
