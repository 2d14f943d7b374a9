"""Grids, scans, genomes, regions, and the kernels that every analysis shares."""
