"""The one way to a data set's counts, for the engine, the tables and the plots alike."""
