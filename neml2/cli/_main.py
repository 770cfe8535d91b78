"""Runs a command, and turns whatever goes wrong into one line and an exit status."""

import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence

from .._report import print_line
from ._arguments import OPTIONS, build_parser
from ._commands import run

_TROUBLE = 2
_OPTION = re.compile(rf"\b({'|'.join(OPTIONS)})=")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `neml2` command.

    Args:
        argv: the arguments after the command's name; by default those of the process.

    Returns:
        The exit status: 0 for success, 1 if `diff` finds a difference, and 2 for trouble.

    Examples:
        >>> import pathlib, tempfile
        >>> from neml2.cli import main
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "run.csv")
        ...     _ = path.write_text("time,force\\n0,1.5\\n1,2.5\\n")
        ...     main(["diff", str(path), str(path)])
        same: 1 field
        0
    """
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: _tell("warning", str(message))
        try:
            status = run(build_parser().parse_args(argv))
            sys.stdout.flush()
        except KeyboardInterrupt:
            _tell("error", "interrupted.")
            return 128 + signal.SIGINT
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _TROUBLE
        except Exception as error:
            _tell("error", _explain(error))
            return _TROUBLE
    return status


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    expected = isinstance(error, ValueError | TypeError | OSError | MemoryError | ImportError)
    return str(error) if expected and str(error) else f"{type(error).__name__}: {error}"


def _tell(kind: str, message: str) -> None:
    """Print a message on one line, with the flags for the keyword arguments that it mentions."""
    flags = [OPTIONS[option].flag for option in dict.fromkeys(_OPTION.findall(message))]
    hint = f" (On the command line: {', '.join(flags)}.)" if flags else ""
    line = " ".join(part.strip() for part in message.splitlines())
    print_line(f"neml2: {kind}: {line}{hint}", sys.stderr)
