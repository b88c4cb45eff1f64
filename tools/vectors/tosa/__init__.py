"""Random TOSA graphs, with the TOSA reference model as their oracle."""
