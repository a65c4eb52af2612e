"""Devices, precision and tuned kernels."""
