"""The built-in tasks, users' tasks, and how any task is checked and scored."""
