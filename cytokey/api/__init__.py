"""What users call: the only place where documents, the engine and files meet."""
