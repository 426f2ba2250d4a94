"""The networks as torch modules, and the ways in and out of them."""
