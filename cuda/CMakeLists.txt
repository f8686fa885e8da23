# The CUDA collector.
