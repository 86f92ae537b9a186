"""Link selection: policies, and the guard that stands between them and a backend."""
