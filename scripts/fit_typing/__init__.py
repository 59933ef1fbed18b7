"""Fit the two networks of default typing, and the same without each group of studies in turn.

Usage, from the repository's root: python -m scripts.fit_typing
It reads the benchmarks' data, and writes the package's networks.json and benchmarks/held_out_networks.json.
"""
