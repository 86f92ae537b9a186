"""One module per `rat-agent` verb. Each imports its machinery only when it runs."""
