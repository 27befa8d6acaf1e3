"""Everything that Bookwheel raises on purpose. Each message names the cause and the fix."""


class BookwheelError(Exception):
    """The base of all of Bookwheel's errors."""


class InputError(BookwheelError, ValueError):
    """An argument, setting, filter or file cannot be used as given."""


class NotFoundError(BookwheelError, LookupError):
    """No store, document or path has that name or id."""


class ModelError(BookwheelError):
    """A model could not be loaded or run, or is not the one that a store was indexed with."""

    def __init__(self, message: str = "", status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # of an endpoint's answer, if it gave one


class RefusedError(ModelError):
    """A chat endpoint refuses a request however plainly it is put, so trying again will not help."""

    def __init__(self, message: str, is_too_long: bool = False) -> None:
        super().__init__(message)
        self.is_too_long = is_too_long


class StorageError(BookwheelError):
    """The library could not be read or written."""


class UnsupportedError(InputError):
    """A kind of file, or a feature, cannot be used, or not without an extra."""


class SourceError(InputError):
    """A website, repository or bucket did not give what was asked for. It may at the next try."""


class MissingExtraError(UnsupportedError):
    def __init__(self, what: str, extra: str) -> None:
        super().__init__(f"{what}. In Bookwheel's source folder, run: pip install '.[{extra}]'")


class StoreGoneError(NotFoundError):
    """A store was deleted while it was in use."""


class ReindexedError(StoreGoneError):
    """A store was re-indexed while it was in use, so work that was done for it must be done again."""


class IndexDiscardedError(StorageError):
    """An index turned out to be damaged. The next view has a new one."""


class WrongEmbedderError(ModelError):
    def __init__(self, message: str, store: str = "") -> None:
        super().__init__(message)
        self.store = store


class UnknownKeyError(BookwheelError):
    """A request has no key, or a wrong one."""


class ForbiddenError(BookwheelError):
    """A key may see something, but not do this to it."""


class BusyError(BookwheelError):
    """A limit has been reached for now."""

    def __init__(self, message: str, seconds: int = 1) -> None:
        super().__init__(message)
        self.seconds = seconds  # until it is worth trying again


def describe(error: BaseException) -> str:
    """One line about any error. Foreign ones get their type, because their message may be empty."""
    message = " ".join(str(error).split())
    if isinstance(error, BookwheelError):
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
