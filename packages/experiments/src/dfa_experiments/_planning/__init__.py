"""From a command line to groups of checked runs. Nothing here writes."""
