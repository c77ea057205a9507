"""The failures that cross a boundary. Each message is one line, fit to show to a person."""


class InquestError(Exception):
    """A wrong call, setting or input. The message names the cause and the remedy."""


class StoreError(InquestError):
    """The database can't be read or written: full, locked, damaged or too new."""


class LeaseError(InquestError):
    """Another process is working on this investigation."""


class UnknownError(InquestError):
    """There is no such investigation. It may have been purged."""


class ProbeError(Exception):
    """A probe could not look. That is a gap, never evidence."""


class BadCallError(ProbeError):
    """A probe was called wrongly. The role is told, and the report has no gap."""


class UnavailableError(Exception):
    """The reasoner has given up on its provider, after bounded waiting."""


class StalledError(UnavailableError):
    """The provider took the request and never finished its answer."""


class ContextFullError(Exception):
    """The next request would fill 80% of the model's window. The tool loop compacts and goes on."""


def innermost(error: BaseException) -> BaseException:
    return innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
