"""podium's build step for Python. It chooses the script to run, and checks that it can start.

It runs in the project's folder, and runs none of the project's code.
"""

import sys

# A module of the project must not replace one of the standard library here.
del sys.path[0]

import ast
import compileall
import importlib.util
import py_compile
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

SCRIPT_NOTE = Path("podium_script.txt")
OWN_FILES = {"podium_build.py", "podium_run.py", "podium_jit.py", "podium.py"}
# A machine without one of these is at fault, and not the program that imports it.
LIBRARIES = {"numpy", "scipy", "numba", "cupy", "triton", "torch", "mpi4py"}
# podium gives the verdict `skipped` for this status.
MACHINE_LACKS_SOMETHING = 69


def parse(path: Path) -> ast.Module:
    """A file with a syntax error is empty here, because it may be an old one that nothing uses."""
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def imported_names(node: ast.AST, optional_too: bool) -> Iterator[str]:
    """An import below `try` or `if` is optional, and so is one in a function."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            for alias in child.names:
                yield from alias.name.split(".")
        elif isinstance(child, ast.ImportFrom):
            yield from (child.module or "").split(".")
            yield from (alias.name for alias in child.names)
        elif optional_too:
            yield from imported_names(child, optional_too)


def choose_script(paths: list[Path]) -> Path:
    imported = {name for path in paths for name in imported_names(parse(path), True)}
    preferences: list[Callable[[Path], bool]] = [
        lambda path: path.name in ("main.py", "__main__.py"),
        lambda path: path.stem not in imported and path.name not in ("__init__.py", "setup.py"),
        lambda path: len(path.parts) == min(len(other.parts) for other in paths),
        lambda path: any(word in path.read_bytes() for word in (b"Result:", b"argv", b"argparse")),
    ]
    for is_preferred in preferences:
        paths = [path for path in paths if is_preferred(path)] or paths
    if not paths:
        sys.exit("error: there is no Python file")
    if len(paths) > 1:
        names = ", ".join(map(str, paths))
        sys.exit(f"error: there are several scripts ({names}); call the one to judge main.py")
    return paths[0]


def missing_libraries(script: Path, paths: list[Path]) -> list[str]:
    names: set[str] = set()
    used = [script]
    for path in used:
        names.update(imported_names(parse(path), False))
        used += [other for other in paths if other.stem in names and other not in used]
    wanted = (names & LIBRARIES) - {path.stem for path in paths}
    return sorted(name for name in wanted if importlib.util.find_spec(name) is None)


def main() -> None:
    paths = sorted(path for path in Path().rglob("*.py") if path.name not in OWN_FILES)
    script = choose_script(paths)
    try:
        compile(script.read_bytes(), str(script), "exec")
    except (SyntaxError, ValueError) as error:
        sys.exit("".join(traceback.format_exception_only(type(error), error)))
    if missing := missing_libraries(script, paths):
        print(f"{sys.executable} does not have {' or '.join(missing)}", file=sys.stderr)
        sys.exit(MACHINE_LACKS_SOMETHING)
    # The files get new dates when podium keeps them.
    compileall.compile_dir(".", quiet=2, invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH)
    SCRIPT_NOTE.write_text(str(script), encoding="utf-8")


main()
