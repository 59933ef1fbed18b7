"""What the built-in lists get from NanoString's Cell Profile Library, and how they are checked.

`python -m scripts.library.spares` ranks their spare predictors, and `python -m scripts.library.evidence` writes
docs/evidence.md. Both read the benchmarks' data.
Which label means which type, in the JSON files here, is model-labelled.
"""
