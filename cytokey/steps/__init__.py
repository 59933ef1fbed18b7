"""The kinds of step, a folder each. A folder's name is the `do` of its steps, and its `METHODS` are their classes."""
