"""Fetch external programs into a cache, and run them as child processes that die with their parent."""
