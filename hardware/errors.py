"""The error that drivers raise for something a user can put right."""


class DeviceError(Exception):
    """A device is missing, busy or misconfigured. The message names the cause and the remedy."""
