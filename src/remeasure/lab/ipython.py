"""What the library needs from a notebook's IPython kernel. Outside a kernel, output is printed instead."""

import ast
from collections.abc import Callable
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display


def show(html: str, text: str, **metadata: object) -> None:
    """Add an output to the running cell. The book's pages use `metadata` to recognise some outputs."""
    if get_ipython() is None:
        print(text)
    else:
        content = {"text/html": html.strip(), "text/plain": text}
        display(content, metadata={"remeasure": metadata} if metadata else {}, raw=True)


def injected_names(namespace: dict[str, Any]) -> list[str]:
    """Return the names of the parameters that papermill injected. papermill itself accepts any name."""
    cells = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")]
    try:
        nodes = [node for cell in cells[-1:] for node in ast.parse(cell).body]
    except SyntaxError:
        return []
    return [ast.unparse(node.targets[0]) for node in nodes if isinstance(node, ast.Assign)]


def after_every_cell(callback: Callable[[BaseException | None], None]) -> Callable[[], None]:
    """Have `callback` called after each cell, with the cell's error or None. Return a function that undoes this."""
    shell = get_ipython()
    if shell is None:
        return lambda: None

    def hook(result: Any) -> None:
        callback(result and result.error_in_exec)

    shell.events.register("post_run_cell", hook)
    return lambda: shell.events.unregister("post_run_cell", hook)


class StatusLine:
    """A line of progress under the running cell, which is emptied when the cell ends."""

    def __init__(self) -> None:
        self._handle: Any = None

    def update(self, text: str) -> None:
        if self._handle is not None:
            self._handle.update({"text/plain": text}, raw=True)
        elif get_ipython() is not None:
            self._handle = display({"text/plain": text}, raw=True, display_id=True)

    def clear(self) -> None:
        if self._handle is not None:
            self._handle.update({"text/plain": ""}, raw=True)
        self._handle = None
