"""The ``boostrank`` command: argument parsing and printing."""
