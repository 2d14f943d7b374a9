"""From Kikuchi patterns to genes."""
