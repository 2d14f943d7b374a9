"""From orientations to genes."""
