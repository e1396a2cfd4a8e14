"""What a store keeps for a name beside its log."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Any, Self

from klucb._version import check_format

LAYOUT = 3
OLD_DATA = -1  # in place of a snapshot: what an earlier layout holds, which nothing changes now

# What a setting is in a store that does not mention it, if not None.
DEFAULTS = {"kind": "recommender", "count": "served"}
REMEDIES = {
    "half_life": "`klucb store copy --half-life` changes that and keeps the data; ",
    "shares": "give the first shares here, and change them with set_shares; ",
}


@dataclass(frozen=True, kw_only=True)
class Header:
    """Positions are those of the log. The name's data is the snapshot and all after `resume`."""

    settings: dict[str, Any]
    keys: list[str] = field(default_factory=list)  # for tokens, where workers have no secret
    salt: str = ""
    weighted: bool = False  # a worker has had position weights
    born: int = 0  # when this history began
    snapshot: int = 0  # the batch of its pages; 0 for none
    size: int = 0  # of the snapshot, in bytes
    resume: int = 0
    floor: int = 0  # the log is trimmed up to here
    restored: int = 0  # the last position of a lost history that the snapshot has put back
    missing: int = 0  # the position of a page that has vanished from the log
    lease: list[float] = field(default_factory=list)  # on the next snapshot: its end, `restored`
    old: list[int] = field(default_factory=list)  # with OLD_DATA: its layout, snapshot and `resume`

    def text(self) -> str:
        fields = {"layout": LAYOUT} | vars(self)
        return json.dumps(fields | {"checksum": _checksum(fields)})

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        """The header with the fields of a text. Raises ValueError if they are damaged."""
        if fields.pop("checksum", None) != _checksum(fields):
            raise ValueError("a name's header is damaged")
        del fields["layout"]
        return cls(**fields)

    def setting(self, name: str) -> Any:
        return self.settings.get(name, DEFAULTS.get(name))

    def conflict(self, settings: dict[str, Any]) -> str | None:
        """The first of a worker's settings that has another value here, and what to do about it."""
        for setting, ours in json.loads(json.dumps(DEFAULTS | settings)).items():
            if (theirs := self.setting(setting)) != ours:
                remedy = REMEDIES.get(setting, "")
                if setting == "family" and self.setting("kind") == "experiment":
                    setting, theirs, ours = "high", theirs["high"], ours["high"]
                elif setting == "shares":
                    theirs, ours = theirs or "even", ours or "even"
                return (
                    f"{setting} {theirs}, not {ours}; "
                    f"{remedy}to start afresh, use another name or delete this one"
                )
        return None


def fields_of(text: str) -> dict[str, Any]:
    """Raises ValueError if the text is no header, or one of a newer layout."""
    try:
        fields: dict[str, Any] = json.loads(text)
        layout = fields["layout"]
    except (ValueError, LookupError, TypeError):
        raise ValueError("a name's header is damaged") from None
    check_format(layout, LAYOUT)
    return fields


def _checksum(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields).encode())
