"""PyPTO's exceptions."""


class PyptoError(Exception):
    pass


class ParserError(PyptoError):
    """A kernel uses Python in a way that cannot be recorded."""


class PyptoGeneralError(PyptoError):
    pass


class FeError(PyptoGeneralError):
    """An operator, a declaration or a kernel was given the wrong arguments."""


class PyptoRtError(PyptoGeneralError):
    """A kernel failed as it ran."""


class PassError(PyptoGeneralError):
    pass


class VerifyError(PyptoGeneralError):
    pass
