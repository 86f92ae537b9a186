"""Real Linux networks in namespaces, for tests, benchmarks and shows. None is joined to the machine's own."""
