class Error(Exception):
    """Of all that Cubinet raises."""


class InputError(Error, ValueError):
    """A source, file, option or launch is at fault."""


class NotFoundError(Error, LookupError):
    """There is no such file or kernel."""


class DeviceError(Error, RuntimeError):
    """There is no GPU, the code does not suit it, or its driver failed."""


class ServiceError(Error, RuntimeError):
    """The server cannot be reached or refuses the caller, or a compiler crashed."""
