"""`klucb store`: a thin front to `Store`."""

import argparse
import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from klucb.cli import columns

if TYPE_CHECKING:
    from klucb.serving import Store

EXAMPLES = """examples:
  klucb store list clicks.db
  klucb store show clicks.db default --format csv
  klucb store copy redis://localhost backup.db
  klucb store delete clicks.db old-test
"""


def add_to(commands: "argparse._SubParsersAction[Any]") -> None:
    """Register the command."""
    actions = commands.add_parser(
        "store",
        help="look after a store",
        description="Read, copy and delete the names in a store, also while workers run.",
        epilog=EXAMPLES,
    ).add_subparsers(required=True, dest="action")

    def action(name: str, run: Any, purpose: str) -> Any:
        parser = actions.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        parser.add_argument("store", help="the path of a file, or a redis:// or postgresql:// URL")
        parser.set_defaults(run=run)
        return parser

    listing = action("list", list_names, "print the names, with their settings")
    showing = action("show", show, "print a recommender's totals, or an experiment's report")
    showing.add_argument("name", nargs="?", default="default", help="(default: default)")
    segment = showing.add_mutually_exclusive_group()
    segment.add_argument("--segment", metavar="TEXT", help="only this segment's traffic")
    segment.add_argument(
        "--segment-number", dest="segment", type=int, metavar="N", help="the same, for an integer"
    )
    for parser in listing, showing:
        parser.add_argument("--format", type=str.lower, choices=columns.FORMATS, default="table")

    copying = action("copy", copy, "copy names to another store")
    copying.add_argument("destination", help="a path or a URL")
    copying.add_argument("names", nargs="*", metavar="name", help="(default: all)")
    copying.add_argument("--overwrite", action="store_true", help="replace names that it has")
    copying.add_argument(
        "--half-life",
        type=half_life,
        default="same",
        metavar="SECONDS",
        help="give the copies this half-life, or 'none'",
    )
    flushing = action("flush", flush, "send what dead workers have left in journals on this host")
    deleting = action("delete", delete, "free all that names hold")
    deleting.add_argument("names", nargs="+", metavar="name")
    for parser in copying, flushing, deleting:
        parser.add_argument("--journal", metavar="FOLDER", help="if workers name their own")


def half_life(text: str) -> float | str | None:
    return None if text.lower() == "none" else text if text == "same" else float(text)


def _store(options: argparse.Namespace) -> "Store":
    from klucb.serving import Store

    return Store(options.store, journal=getattr(options, "journal", None) or True)


def list_names(options: argparse.Namespace) -> None:
    store = _store(options)
    names = store.names()
    settings = [store.settings(name) for name in names]
    table = {
        "name": names,
        "kind": [each["kind"] for each in settings],
        "family": [each["family"]["name"] for each in settings],
        "half_life": [each.get("half_life") for each in settings],
    }
    columns.write(table, options.format, sys.stdout)


def show(options: argparse.Namespace) -> None:
    store, name, lifts = _store(options), options.name, {}
    if store.settings(name)["kind"] == "experiment" and options.segment is None:
        report = store.report(name)
        if options.format == "table":
            print(*map(columns.printable, str(report).split("\n")), sep="\n")
            return
        lifts = {key: ends for key, ends in report.to_dict()["table"].items() if "lift" in key}
    table: dict[str, Any] = {**store.stats(name, options.segment), **lifts}
    table["last_shown"] = [
        datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds") if time > 0 else None
        for time in table["last_shown"]
    ]
    columns.write(table, options.format, sys.stdout)


def copy(options: argparse.Namespace) -> None:
    names = _store(options).copy(
        options.destination,
        options.names or None,
        overwrite=options.overwrite,
        half_life=options.half_life,
    )
    for name in names:
        print(f"copied {columns.printable(name)}")


def flush(options: argparse.Namespace) -> None:
    for name in _store(options).flush():
        print(f"flushed {columns.printable(name)}")


def delete(options: argparse.Namespace) -> None:
    store, names = _store(options), list(dict.fromkeys(options.names))
    if missing := set(names).difference(store.names()):
        raise ValueError(f"the store has no name {min(missing)!r}; nothing was deleted")
    for name in names:
        store.delete(name)
        print(f"deleted {columns.printable(name)}")
