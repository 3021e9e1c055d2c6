"""Keeps the compilers of Numba, CuPy and Triton off the judge's clock.

Their caches lie in ~/.cache, which podium fills in a warm-up run and copies for each later run.
Each library also has start-up work that it puts off until its first kernel. Here that work is done
as soon as the program imports the library.
"""

import builtins
import contextlib
import glob
import hashlib
import json
import os
import pickle
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any

CACHE_VARIABLES = ["NUMBA_CACHE_DIR", "CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"]


def install(folder: str) -> None:
    """`folder` holds the program's own files."""
    for name in CACHE_VARIABLES:
        os.environ.setdefault(name, os.path.expanduser(f"~/.cache/{name.split('_')[0].lower()}"))
    if threads := os.environ.get("PODIUM_THREADS"):
        os.environ.setdefault("NUMBA_NUM_THREADS", threads)
    waiting: dict[str, Callable[[], None]] = {
        "numba": lambda: start_numba(folder),
        "cupy": start_cupy,
        "torch": start_torch,
        "triton": start_triton,
    }
    real_import = builtins.__import__

    def import_and_start(name: str, *rest: Any, **named: Any) -> types.ModuleType:
        module = real_import(name, *rest, **named)
        library = name.partition(".")[0]
        # While one library imports another, either may be half loaded.
        if library in waiting and is_own(sys._getframe(1).f_code, folder):
            # If this fails, the program does the work itself, or meets the same error.
            with contextlib.suppress(Exception):
                waiting.pop(library)()
        return module

    builtins.__import__ = import_and_start


def is_own(code: types.CodeType, folder: str) -> bool:
    return code.co_filename.startswith(folder) and code.co_filename != __file__


def start_cupy() -> None:
    import cupy

    # This creates the context, and loads NVRTC and the code that copies arrays.
    (cupy.asarray([1.0]) + 1).get()
    cupy.RawKernel('extern "C" __global__ void nothing() {}', "nothing")((1,), (1,), ())


def start_torch() -> None:
    import torch

    torch.zeros(1, device="cuda").cpu()


def do_nothing():  # type: ignore[no-untyped-def]  # Triton reads annotations as its own types.
    pass


def start_triton() -> None:
    import triton

    # Triton notes its cached files by their full paths, and each run has another home.
    for path in glob.glob(glob.escape(os.environ["TRITON_CACHE_DIR"]) + "/*/__grp__*"):
        with open(path, encoding="utf-8") as file:
            group = json.load(file)
        names = group["child_paths"]
        group["child_paths"] = {name: os.path.join(os.path.dirname(path), name) for name in names}
        with open(f"{path}.{os.getpid()}", "w", encoding="utf-8") as file:
            json.dump(group, file)
        os.replace(file.name, path)
    triton.jit(do_nothing)[(1,)]()


def start_numba(folder: str) -> None:
    """Caches every function of the program, whether or not it says cache=True."""
    from numba.core.registry import CPUDispatcher, cpu_target

    real_init = CPUDispatcher.__init__

    def init_with_cache(self: Any, *rest: Any, **named: Any) -> None:
        real_init(self, *rest, **named)
        if is_own(self.py_func.__code__, folder):
            self._cache = NumbaCache(self, folder)
            self.enable_caching = lambda: None

    CPUDispatcher.__init__ = init_with_cache  # type: ignore[method-assign]
    cpu_target.typing_context.refresh()
    cpu_target.target_context.refresh()


class NumbaCache:
    """Numba's own cache, with a file for each set of constants.

    Numba compiles a function's global variables into it, but its cache ignores them. A size that
    was read from the arguments would then keep the value that it had in the warm-up run.
    """

    cache_path = None

    def __init__(self, dispatcher: Any, folder: str) -> None:
        self.dispatcher, self.folder = dispatcher, folder

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with contextlib.suppress(Exception):
            return self.cache_for(signature).load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.cache_for(signature).save_overload(signature, compiled)

    def flush(self) -> None:
        """For `recompile`. New constants have new files anyway."""

    def cache_for(self, signature: Any) -> Any:
        from numba.core.caching import FunctionCache, IndexDataCacheFile

        digest = hashlib.sha256(str(signature).encode())
        for constant in self.constants(self.dispatcher, ()):
            digest.update(constant)
        cache = FunctionCache(self.dispatcher.py_func)
        cache._cache_file = IndexDataCacheFile(cache.cache_path, digest.hexdigest(), source_stamp=0)
        return cache

    def constants(self, value: Any, callers: tuple[Any, ...]) -> Iterator[bytes]:
        """All that compiling `value` depends on. It raises an error if that cannot be known."""
        function = getattr(value, "py_func", value)
        if not isinstance(function, types.FunctionType):
            yield pickle.dumps(value)
            return
        if function in callers or function.__closure__:
            raise ValueError("Numba's cache is not safe for recursion and closures")
        code, options = function.__code__, getattr(value, "targetoptions", {})
        place = (code.co_filename, code.co_firstlineno, function.__qualname__)
        yield repr((place, options, getattr(value, "locals", None), function.__defaults__)).encode()
        if options.get("parallel"):
            # Cached code that calls this function does not start the threads by itself.
            sys.modules["numba"].get_num_threads()
        names = sorted(names_in(code)) if is_own(code, self.folder) else []
        scopes = [function.__globals__]
        for scope in scopes:
            for used in (scope[name] for name in names if name in scope):
                if not isinstance(used, types.ModuleType):
                    yield from self.constants(used, (*callers, function))
                elif self.holds(used) and not any(vars(used) is seen for seen in scopes):
                    scopes.append(vars(used))

    def holds(self, module: types.ModuleType) -> bool:
        """Whether `module` is one of the program's files or folders."""
        paths = [getattr(module, "__file__", None) or "", *getattr(module, "__path__", [])]
        return any(path.startswith(self.folder) for path in paths)


def names_in(code: types.CodeType) -> set[str]:
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*inner)
