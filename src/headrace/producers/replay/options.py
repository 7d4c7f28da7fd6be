"""How a replay sends its rows."""

from dataclasses import dataclass

from headrace.errors import ConfigError


@dataclass(frozen=True, kw_only=True)
class SendOptions:
    rate: float | None = None
    """Send this many rows a second. Default: as fast as possible."""
    speed: float | None = None
    """Follow the file's time column, this many times faster than it happened."""
    time_column: str | None = None
    """The column that --speed follows. Default: the time column."""
    label_delay: int = 0
    """Send each label this many events after its features."""
    follow: bool = False
    """Keep reading the last file as it grows."""

    def __post_init__(self) -> None:
        if self.rate is not None and self.speed is not None:
            raise ConfigError("give either --rate or --speed, not both")
        for name, value in (("--rate", self.rate), ("--speed", self.speed)):
            if value is not None and not value > 0:
                raise ConfigError(f"{name} must be above 0")
        if self.time_column and not self.speed:
            raise ConfigError("--time-column needs --speed")
        if self.label_delay < 0:
            raise ConfigError("--label-delay cannot be negative")
