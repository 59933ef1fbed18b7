"""States beside types: which genes measure each, how active they are in a cell, and how much is much for its type."""
