"""Schedules, samples and confidence intervals. Nothing in this package knows what is being timed."""

# The version of the measuring method, which is part of every chapter's fingerprint. Raise it when a change to the
# library would change what a run measures. Every reference run then becomes stale.
METHOD = 1
