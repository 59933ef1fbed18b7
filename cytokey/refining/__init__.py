"""From a typing and its counts to a better hierarchy."""
