"""Reviewing resolved documents: warnings about one, and the changes between two."""
