"""Floor 2: the vector loops, compiled once for each instruction set."""
