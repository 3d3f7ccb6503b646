"""Find the statements of a notebook that can shape what its experiments measure.

These are the functions marked `@lab.experiment`, and every earlier top-level statement that defines or changes a name
which they reach. Where it is unclear whether a statement counts, it does, so that new SQL never stands beside old
numbers.
"""

import ast
import copy
from collections import Counter
from collections.abc import Iterator, Sequence

from remeasure.errors import BadInput

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_DYNAMIC_LOOKUPS = {"eval", "exec", "globals", "vars", "get_ipython"}  # With one of these, any name may be reached.
# A method whose result is thrown away is taken to change its object. These do so even when their result is used.
_MUTATING_METHODS = {"add", "append", "extend", "insert", "pop", "popitem", "popleft", "remove", "setdefault", "update"}


def statements(cells: Sequence[str]) -> list[ast.stmt] | None:
    """Return the experiments and all that they reach, in order. None means that every cell must count."""
    try:
        everything = [part for cell in cells for node in ast.parse(cell).body for part in _split_imports(node)]
    except SyntaxError:  # A cell with an IPython magic could do anything.
        return None
    roots = [index for index, node in enumerate(everything) if _lab_names(node)]
    if not roots:
        return None
    candidates = everything[: roots[-1] + 1]
    _require_distinct_names([candidates[index] for index in roots])
    labs = {name for index in roots for name in _lab_names(candidates[index])}
    if any(_free_names(node) & _DYNAMIC_LOOKUPS for node in candidates if not _bound_names(node) & labs):
        return None
    mutated = [_mutated_names(node, candidates) for node in candidates]
    writes = [_bound_names(node) | (names - labs) for node, names in zip(candidates, mutated, strict=True)]

    # A library reads the environment or the working folder without naming `os`, and a star import can bind any name.
    included = {*roots, *(index for index, names in enumerate(mutated) if "os" in names)}
    reached = {"*"}
    while True:
        for index in included:
            if not _bound_names(candidates[index]) & labs:  # `lab = Lab(..., globals())` reads only the parameters.
                reached |= _free_names(candidates[index])
        more = {index for index, names in enumerate(writes) if names & reached} - included
        if not more:
            break
        included |= more
    return [_without_docstrings(candidates[index]) for index in sorted(included)]


def _split_imports(node: ast.stmt) -> list[ast.stmt]:
    """Return one import for each name, so that importing another name for a figure changes nothing."""
    if isinstance(node, ast.Import):
        return [ast.Import([alias]) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
    return [node]


def _lab_names(statement: ast.stmt) -> set[str]:
    """Return the `lab` of each `lab.experiment` in a statement."""
    return {
        node.value.id
        for node in ast.walk(statement)
        if isinstance(node, ast.Attribute) and node.attr == "experiment" and isinstance(node.value, ast.Name)
    }


def _require_distinct_names(experiments: Sequence[ast.stmt]) -> None:
    counts = Counter(node.name for node in experiments if isinstance(node, ast.FunctionDef))
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise BadInput(f"Two experiments are called {repeated[0]}. The record stores results by name, so rename one.")


def _in_own_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a node and those below it, but not the insides of functions and classes."""
    yield node
    if not isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        for child in ast.iter_child_nodes(node):
            if not (isinstance(node, ast.comprehension) and child is node.target):
                yield from _in_own_scope(child)


def _bound_names(statement: ast.AST) -> set[str]:
    """Return the names that a statement assigns, defines, imports or deletes in its own scope."""
    names = set()
    for node in _in_own_scope(statement):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, _DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
    return names


def _local_names(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> set[str]:
    body = function.body if isinstance(function.body, list) else [function.body]
    arguments = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    return (arguments | {name for node in body for name in _bound_names(node)}) - _declared_global(function)


def _declared_global(function: ast.AST) -> set[str]:
    return {name for node in ast.walk(function) if isinstance(node, ast.Global) for name in node.names}


def _free_names(node: ast.AST) -> set[str]:
    """Return the top-level names that a node reads."""
    if isinstance(node, ast.Name):
        return {node.id}
    if isinstance(node, _FUNCTIONS):
        outside = [node.args, *getattr(node, "decorator_list", [])]  # Defaults and decorators are evaluated outside.
        body = node.body if isinstance(node.body, list) else [node.body]
        inside = {name for part in body for name in _free_names(part)} - _local_names(node)
        return inside.union(*map(_free_names, outside))
    names = {name for child in ast.iter_child_nodes(node) for name in _free_names(child)}
    if isinstance(node, _COMPREHENSIONS):
        targets = {name for generator in node.generators for name in _free_names(generator.target)}
        return (names - targets) | _free_names(node.generators[0].iter)
    return names


def _root_name(node: ast.AST) -> set[str]:
    """Return `a` for an expression such as `a.b[c].d()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def _mutated_names(statement: ast.stmt, notebook: Sequence[ast.stmt]) -> set[str]:
    """Return the names whose objects a statement may change: itself, through an alias, or in a function it calls."""
    functions = {node.name: node for node in notebook if isinstance(node, ast.FunctionDef) and not _lab_names(node)}
    mutated = _directly_mutated(_in_own_scope(statement))
    calls = [node for node in _in_own_scope(statement) if isinstance(node, ast.Call)]
    visited = set()
    while calls:
        call = calls.pop()
        if isinstance(call.func, ast.Name) and (function := functions.get(call.func.id)) and call not in visited:
            visited.add(call)
            inside = _directly_mutated(ast.walk(function))
            mutated |= (inside - _local_names(function)) | _declared_global(function)
            if inside & _local_names(function):  # It may change an argument, or a top-level object under a local name.
                mutated |= _free_names(call) | _free_names(function)
            calls += [node for node in ast.walk(function) if isinstance(node, ast.Call)]
    aliases = [pair for node in notebook for pair in _aliases(node)]
    while originals := {name for new, old in aliases if new & mutated for name in old} - mutated:
        mutated |= originals
    return mutated


def _directly_mutated(nodes: Iterator[ast.AST]) -> set[str]:
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            names |= _root_name(node)
        elif isinstance(node, ast.AugAssign):
            names |= _root_name(node.target)
        elif isinstance(node, ast.Attribute) and node.attr in _MUTATING_METHODS:
            names |= _root_name(node)
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            names |= _root_name(call)
            if "shuffle" in ast.unparse(call.func) or _root_name(call) == {"setattr"}:
                names |= _free_names(call)
    return names


def _aliases(statement: ast.stmt) -> Iterator[tuple[set[str], set[str]]]:
    """Yield the names that a statement binds to another name's object, or to a part of it, with that other name."""
    for node in _in_own_scope(statement):
        if isinstance(node, ast.Assign):
            yield _bound_names(node), _root_name(node.value)
        elif isinstance(node, ast.For):
            yield _free_names(node.target), _free_names(node.iter)


def _without_docstrings(statement: ast.stmt) -> ast.stmt:
    statement = copy.deepcopy(statement)
    for node in ast.walk(statement):
        if isinstance(node, _DEFINITIONS) and ast.get_docstring(node) is not None:
            del node.body[0]
    return statement
