"""Nets for TIDL on C7x. Their values come from a NumPy model of the rules, not from a device."""
