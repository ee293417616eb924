"""One module for each command, whose `run` takes a `Request` to a `Result`."""
