"""One module for each command, so that a command imports only what it uses."""
