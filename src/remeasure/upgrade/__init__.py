"""Test the user's own workload: `compare` and `bisect`, with their readers, checks, diagnosis and report."""
