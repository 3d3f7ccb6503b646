"""The nightly check: baselines, the rules that raise an alarm, history, diffs and their reports."""
