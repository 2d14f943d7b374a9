"""Telling microstructures apart."""
