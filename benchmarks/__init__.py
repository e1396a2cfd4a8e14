"""Times klucb beside its peers. `python -m benchmarks [section ...]` prints the tables."""
