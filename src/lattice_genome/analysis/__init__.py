"""What can be learnt from a genome, wherever its genes came from."""
