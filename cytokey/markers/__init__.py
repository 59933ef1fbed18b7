"""The built-in documents, the gene-name tables, and gene matching."""
