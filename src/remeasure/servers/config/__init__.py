"""Option files: read them, and adapt their options to what one release accepts."""
