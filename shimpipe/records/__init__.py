"""Finding and reading the CLIs' record files. Nothing here writes to them."""
