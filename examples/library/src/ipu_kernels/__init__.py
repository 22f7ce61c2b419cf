"""What the kernels of this library share."""
