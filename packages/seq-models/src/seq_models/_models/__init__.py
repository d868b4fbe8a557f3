"""The architectures. Every parameter and activation has the run as its first axis."""
