"""Any models on any tasks."""
