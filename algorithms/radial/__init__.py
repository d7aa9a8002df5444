"""Networks of kernels around centres."""
