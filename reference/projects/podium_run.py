"""Runs the script that podium_build.py chose, as `python3 SCRIPT ARGUMENTS` would.

The arguments may lie in a file whose opening starts the judge's clock. That file is read when the
script first uses sys.argv, so the imports before that are not timed.
"""

import os
import sys
import types

PLACEHOLDER = "--podium-argument"
FOLDER = os.path.dirname(__file__)


def delay_arguments(path: str, words: list[str]) -> None:
    class SysWithLateArguments(types.ModuleType):
        @property
        def argv(self) -> list[str]:
            with open(path, "rb") as file:
                late = map(os.fsdecode, file.read().split(b"\0"))
            self.argv = [next(late) if word == PLACEHOLDER else word for word in words]
            return sys.argv

        @argv.setter
        def argv(self, value: list[str]) -> None:
            vars(sys)["argv"] = value
            sys.modules["sys"].__class__ = types.ModuleType

    sys.modules["sys"].__class__ = SysWithLateArguments


def end_all_ranks(status: int) -> None:
    """A rank that fails would otherwise wait in MPI_Finalize, while the others wait for it."""
    if "mpi4py.MPI" in sys.modules:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def report(error: Exception) -> None:
    """Prints the traceback without podium's own frames."""
    import traceback

    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [frame for frame in summary.stack if "/podium_" not in frame.filename[len(FOLDER) :]]
    print("".join(summary.format()).replace(FOLDER + "/", ""), end="", file=sys.stderr)


def main() -> None:
    # A module of the project must not replace one that podium_jit imports.
    sys.path.append(sys.path.pop(0))
    import podium_jit

    podium_jit.install(FOLDER)
    with open(os.path.join(FOLDER, "podium_script.txt"), encoding="utf-8") as note:
        script = os.path.join(FOLDER, note.read())
    with open(script, "rb") as file:
        code = compile(file.read(), script, "exec")
    sys.path.insert(0, os.path.dirname(script))
    sys.argv[0] = script
    if arguments := os.environ.pop("PODIUM_ARGUMENTS", None):
        delay_arguments(arguments, sys.argv)
    module = types.ModuleType("__main__")
    module.__file__ = script
    sys.modules["podium_run"], sys.modules["__main__"] = sys.modules["__main__"], module
    try:
        exec(code, vars(module))
    except SystemExit as request:
        if isinstance(request.code, int) and request.code != 0:
            end_all_ranks(request.code)
        raise
    except Exception as error:
        report(error)
        end_all_ranks(1)
        sys.exit(1)


main()
