"""What the Lab needs from the notebook's kernel. Outside one, output is printed."""

import ast
from collections.abc import Callable
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display


def show(html: str, text: str, **marks: object) -> None:
    if get_ipython() is None:
        print(text)
    else:
        display(
            {"text/html": html.strip(), "text/plain": text}, metadata={"remeasure": marks} if marks else {}, raw=True
        )


def injected_names(namespace: dict[str, Any]) -> list[str]:
    """The parameters that papermill passed, which it does not check."""
    cells = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")]
    try:
        nodes = [node for cell in cells[-1:] for node in ast.parse(cell).body]
    except SyntaxError:
        return []
    return [ast.unparse(node.targets[0]) for node in nodes if isinstance(node, ast.Assign)]


def after_every_cell(callback: Callable[[BaseException | None], None]) -> Callable[[], None]:
    """Call back with the cell's error, if it had one. Returns what undoes this."""
    shell = get_ipython()
    if shell is None:
        return lambda: None

    def hook(result: Any) -> None:
        callback(result and result.error_in_exec)

    shell.events.register("post_run_cell", hook)
    return lambda: shell.events.unregister("post_run_cell", hook)


class StatusLine:
    """Progress under the running cell, emptied when the cell ends."""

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
