"""Time zones by abbreviation or IANA name, in lower case."""

from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

# Hours ahead of UTC. Of those with several meanings, CST is American, IST Indian and BST British.
_ABBREVIATIONS = {
    name: hours
    for hours, names in {
        -10: "hst", -9: "akst hdt", -8: "pst akdt", -7: "mst pdt", -6: "cst mdt", -5: "est cdt cot pet",
        -4: "ast edt clt", -3.5: "nst", -3: "adt art brt clst", -2.5: "ndt", -2: "brst",
        0: "z ut utc gmt wet", 1: "bst cet met mez wat west", 2: "cat cest eet mest mesz sast",
        3: "eat eest idt msk trt", 4: "gst", 5: "pkt", 5.5: "ist", 5.75: "npt", 7: "ict wib",
        8: "awst hkt myt pht sgt wita", 9: "jst kst wit", 9.5: "acst", 10: "aest", 10.5: "acdt", 11: "aedt",
        12: "nzst", 13: "nzdt",
    }.items()
    for name in names.split()
}  # fmt: skip
_REGIONS = {
    "et": "america/new_york",
    "ct": "america/chicago",
    "mt": "america/denver",
    "pt": "america/los_angeles",
}


def zone_offset(name: str, local_seconds: float) -> float | None:
    """The seconds by which the zone's clocks were ahead of UTC when they showed this time."""
    if name in _ABBREVIATIONS:
        return _ABBREVIATIONS[name] * 3600
    name = _REGIONS.get(name, name)
    if "/" not in name or name not in _iana_names():
        return None
    try:
        local = datetime(1970, 1, 1) + timedelta(seconds=local_seconds)
    except OverflowError:
        return None
    return (_zone(name).utcoffset(local) or timedelta()).total_seconds()


@cache
def _zone(name: str) -> ZoneInfo:
    return ZoneInfo(_iana_names()[name])


@cache
def _iana_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
