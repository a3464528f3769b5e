"""What rf_mlir raises, and what it warns of."""


class CompileError(Exception):
    """The program cannot be traced or compiled. The message starts with its file and line."""


class UnsupportedError(CompileError, NotImplementedError):
    """The program uses a part of RETURNN that the compiler lacks."""


class InputError(ValueError):
    """A compiled function cannot run on the given shapes, dtypes, lengths or indices."""


class CompilerWarning(UserWarning):
    """A remark of the compiler on a line of the program, such as one that reads padding."""


class DeviceError(RuntimeError):
    """There is no GPU, it has too little memory, or its driver failed."""
