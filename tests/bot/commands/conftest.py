from tests.support.command_line import evidence, inquest

__all__ = ["evidence", "inquest"]
