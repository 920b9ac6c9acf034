"""From a request's names to what kernels read, and from their scores to its answer."""
