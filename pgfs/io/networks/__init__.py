"""Network files, a module a format."""
