"""Loads and configures LSL, and keeps it on this computer unless the rig file says otherwise.

Left alone, or given settings that it cannot parse, liblsl multicasts to the whole site.
"""

import re
import threading
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from hardware.errors import DeviceError
from hardware.section import Section

_LABEL = r"[A-Za-z0-9]([A-Za-z0-9_-]{0,61}[A-Za-z0-9])?"


def _check_host(host: str) -> str:
    if len(host) > 253 or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", host):
        raise ValueError(f"{host!r} is not a host name or an IPv4 address: give one, with no port")
    return host


def _check_source_id(source_id: str) -> str:
    # LSL finds a stream again by an XPath query that puts its source_id in single quotes.
    if not source_id.strip() or not source_id.isprintable() or "'" in source_id:
        raise ValueError("a source_id is one line of text, with no apostrophe")
    return source_id


SourceId = Annotated[str, Field(max_length=200), AfterValidator(_check_source_id)]
Host = Annotated[str, AfterValidator(_check_host)]
Channel = Annotated[int, Field(ge=0, strict=True)] | str
"""A channel's position, from 0, or its label."""


def position_of(channel: int | str, labels: Sequence[str], key: str) -> int:
    """Where a channel is in each sample. `key` is the setting that named it."""
    if isinstance(channel, int) and channel < len(labels):
        return channel
    if isinstance(channel, str) and labels.count(channel) == 1:
        return labels.index(channel)
    raise DeviceError(
        f"The rig reads channel {channel!r}, but the stream has no one such channel among its "
        f"{len(labels)}: {', '.join(labels)}. Correct {key} (positions count from 0)."
    )


class LslConfig(Section):
    """How far LSL looks for streams."""

    peers: tuple[Host, ...] = Field((), max_length=32)
    """Other computers that run a tracker or a recorder, by name or IPv4 address."""
    scope: Literal["machine", "link", "site", "organization", "global"] = "machine"
    """Any scope wider than `machine` also broadcasts and multicasts."""

    def as_ini(self) -> str:
        """The same settings as the text of an `lsl_api.cfg`."""
        lines = [
            "[log]",
            "level = -3",
            "[ports]",
            "IPv6 = disable",
            "[multicast]",
            f"ResolveScope = {self.scope}",
            "MachineAddresses = {127.0.0.1}",
            *(["ListenAddress = 127.0.0.1"] if self == LOOPBACK else []),
            "[lab]",
            f"KnownPeers = {{{', '.join(dict.fromkeys(['127.0.0.1', *self.peers]))}}}",
            # By default peers are asked only after 0.5 s, and a clock takes 0.6 s to compare.
            "[tuning]",
            "MulticastMinRTT = 0.02",
            "UnicastMinRTT = 0.15",
            "TimeProbeInterval = 0.01",
        ]
        return "\n".join(lines) + "\n"


LOOPBACK = LslConfig()

_lock = threading.RLock()
_config: LslConfig | None = None
_in_use = False


def configure(config: LslConfig = LOOPBACK) -> None:
    """Set this process's LSL settings. liblsl reads them once, at its first use."""
    global _config
    with _lock:
        if config == _config:
            return
        if _in_use:
            raise DeviceError(
                "LSL is already running with other [lsl] settings, and reads them only once. "
                "Start the program again."
            )
        import pylsl

        try:
            pylsl.set_config_content(config.as_ini())
        except (AttributeError, NotImplementedError):
            raise DeviceError(
                "This liblsl cannot be kept on loopback. Install pylsl 1.20 or later, "
                "and unset PYLSL_LIB if it names an older library."
            ) from None
        _config = config


def current() -> LslConfig:
    """This process's settings, for a child process to take over."""
    return _config or LOOPBACK


def library() -> Any:
    """pylsl, on loopback unless `configure` said otherwise. Drivers get it in no other way."""
    global _in_use
    with _lock:
        configure(current())
        _in_use = True
    import pylsl

    return pylsl
