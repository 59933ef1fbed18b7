"""Pathway modes, and annotation by gene sets."""
