"""Figures, each usable alone on a Matplotlib axes, and the HTML page."""
