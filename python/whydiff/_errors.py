"""The exceptions. A message names the cause, and may end in a hint."""


class Error(Exception):
    """whydiff could not do what was asked. Every other exception here is one of these."""

    __module__ = "whydiff"


class SettingsError(Error, ValueError):
    """A side or a setting is not valid, whatever the data holds."""

    __module__ = "whydiff"


class ConnectError(Error):
    """A database could not be reached, or the connection to it was lost."""

    __module__ = "whydiff"


class AccessError(Error):
    """A database refused to let this user in."""

    __module__ = "whydiff"


class TableNotFoundError(Error):
    """A side's table does not exist."""

    __module__ = "whydiff"


class LimitError(Error):
    """The comparison was stopped by `timeout` or by `max_bytes`."""

    __module__ = "whydiff"
