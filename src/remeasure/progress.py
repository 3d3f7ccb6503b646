"""Report progress as one-line messages. The command line or the notebook sets a listener that displays them."""

from collections.abc import Callable

Listener = Callable[[str], None]

NOTICE_PREFIX = "! "  # This prefix marks a message that must stay on the screen, and not be replaced by the next.

_listener: Listener | None = None


def listen(listener: Listener | None) -> None:
    """Send all later messages to `listener`, or discard them if it is None."""
    global _listener
    _listener = listener


def report(text: str) -> None:
    """Report what is happening now, in a message that replaces the previous one."""
    if _listener is not None:
        _listener(text)


def notice(text: str) -> None:
    """Report text that must stay on the screen. It may have several lines."""
    for line in text.splitlines():
        report(NOTICE_PREFIX + line)
