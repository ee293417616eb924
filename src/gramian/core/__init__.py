"""What every layer stands on: certificates, row blocks, threads and compiled kernels."""
