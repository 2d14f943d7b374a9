"""Synthetic microstructures and simulated scans."""
