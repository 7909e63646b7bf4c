"""State described for people, on the command line and in notebooks."""
