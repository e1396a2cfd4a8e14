"""Three ways for a policy to follow arms that change. `values.pxi` has what users pass."""
