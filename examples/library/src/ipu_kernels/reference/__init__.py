"""Goldens: PyTorch functions of a kernel's stored inputs."""
