"""The commands and their flags."""

import argparse
import contextlib
import math
from typing import Any, NoReturn

from .. import __version__
from .._fields import naming
from ..io import FORMATS, GATHERING, listing, writers

# By name, since formats share options: Zarr has those of NetCDF.
OPTIONS = {x.name: x for options in (GATHERING, *[each.options for each in FORMATS]) for x in options}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="neml2",
        description=f"Show, explore, convert and compare files: {', '.join(x.name for x in FORMATS)}.",
    )
    parser.add_argument("--version", action="version", version=f"neml2-named {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str, more: str = "") -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}. {more}")

    show = add_command("show", "list a file's axes and fields")
    show.add_argument("file", metavar="FILE")
    show.add_argument("--stats", action="store_true", help="read the data, and add each field's range")

    explore = add_command("explore", "write a viewer of a file as one web page, which works offline")
    explore.add_argument("file", metavar="FILE")
    explore.add_argument("target", metavar="OUT", nargs="?", help="default: ./NAME.html, named after FILE")

    convert = add_command("convert", "write a file in another format", "OUT's suffix selects the format.")
    convert.add_argument("source", metavar="IN")
    convert.add_argument("target", metavar="OUT", help=listing(writers()))
    convert.add_argument("--packing", choices=("physical", "mandel"), help="default: that of the input")
    for command in (explore, convert):
        command.add_argument("--overwrite", action="store_true", help="replace another program's file")
    convert.add_argument("--split", action="store_true", help="one variable per component, for CF readers")
    convert.add_argument("--compression", type=int, choices=range(10), metavar="LEVEL", help="0 (none) to 9")

    rule = "Numbers agree if |a - b| <= atol + rtol * |b|. Exit status: 0 same, 1 different, 2 trouble."
    diff = add_command("diff", "compare two files", rule)
    diff.add_argument("a", metavar="A")
    diff.add_argument("b", metavar="B")
    diff.add_argument("--rtol", type=_tolerance, default=0.0, help="relative tolerance (default: 0)")
    diff.add_argument("--atol", type=_tolerance, default=0.0, help="absolute tolerance (default: 0)")

    field_help = "use only this field; may be repeated, and may be a pattern with *"
    for command in (show, explore, convert, diff):
        command.add_argument("--field", action="append", metavar="NAME", help=field_help)
        _add_reader_flags(command)
    return parser


def _add_reader_flags(command: argparse.ArgumentParser) -> None:
    groups = {}
    for option in OPTIONS.values():
        title = " and ".join([x.name for x in FORMATS if option in x.options] or ["any format"])
        if title not in groups:
            groups[title] = command.add_argument_group(f"reading {title}")
        how: Any = {"action": "append", "metavar": option.metavar}
        how = how if option.metavar else {"action": "append_const", "const": False}
        groups[title].add_argument(option.flag, dest=option.name, help=option.help, **how)


def reader_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The reader flags that were given, as keyword arguments of `open_dataset`."""
    options = {}
    for name, option in OPTIONS.items():
        if texts := getattr(arguments, name):
            with naming(option.flag):
                options[name] = option.parse(texts)
    return options


def _tolerance(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a finite number of at least 0")
