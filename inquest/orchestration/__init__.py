"""The core: decides what happens next. It imports nothing else of the project, and no I/O library."""
