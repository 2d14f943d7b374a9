"""The classical view: symmetry, misorientation, grains, KAM, GOS and IPF colours."""
