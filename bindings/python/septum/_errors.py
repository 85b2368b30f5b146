"""What septum raises. Each class also derives from the built-in exception that callers would expect."""


class Error(Exception):
    """Any failure of septum. The message names the cause."""


class ArgumentError(Error, ValueError, TypeError):
    """An argument or a parameter has a wrong type or value."""


class InputError(Error, ValueError):
    """A table's columns or values do not suit the workflow."""


class ConfigError(Error, ValueError):
    """A configuration, a workflow file or a plugin is wrong."""


class NotFoundError(Error, LookupError):
    """No workflow, kernel, table or column has this name."""


class NoAttributeError(NotFoundError, AttributeError):
    """A kernel or a result is absent. `hasattr` expects an `AttributeError`."""


class UnavailableError(Error, RuntimeError):
    """A backend, a compiler or a package is absent, or cannot do this."""


class MissingPackageError(UnavailableError, ImportError):
    """One of the package's extras is not installed."""


class CompileError(Error, ValueError):
    """A kernel's source does not compile."""


class KernelError(Error, RuntimeError):
    """A kernel has failed, as by an index outside its array."""


class OutOfMemoryError(Error, MemoryError):
    """The device or the host has no more memory."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class DeviceError(Error, RuntimeError):
    """The device or its driver has failed."""


class ForkError(Error, RuntimeError):
    """septum was in use before this process was forked."""


for _class in (Error, *Error.__subclasses__()):
    _class.__module__ = "septum"
