"""Which built-in hierarchies fit a sample, judged on groups of its cells and without typing them."""
