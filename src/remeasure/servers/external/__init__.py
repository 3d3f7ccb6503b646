"""External servers: a user's own running server, which remeasure may query but never restart."""
