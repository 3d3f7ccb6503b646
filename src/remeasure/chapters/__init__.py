"""Find the chapters, read their parameters and profiles, and validate parameter values."""
