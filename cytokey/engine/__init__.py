"""Fits a compiled DAG to counts, and scores cells with the result."""
