"""The arithmetic inside a layer: in plain torch, with numba for a CPU, and with Triton for a GPU."""
