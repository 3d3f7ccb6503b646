"""Read a user's CSV or other delimited file, however it was saved, and turn it into rows for LOAD DATA."""
