"""The built-in studies: each module here defines `study`."""
