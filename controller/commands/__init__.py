"""One module per `rat-controller` verb. Each imports its machinery only when it runs."""
