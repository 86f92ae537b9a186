"""The cache between devices, in namespaces, beside no cache and the usual caching servers."""
