"""Vendors' files in, other tools' files out: one module a format."""
