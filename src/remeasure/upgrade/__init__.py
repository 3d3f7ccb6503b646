"""Test the user's own workload: `compare` and `bisect`, their readers of dumps and slow logs, and their report."""
