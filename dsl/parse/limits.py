"""Limits on what is read. They are far above real use, and keep a wrong file from taking the machine."""

MAX_FILE_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 500_000
MAX_APPLICATIONS = 10_000
MAX_LINKS_TO_COPIES = 500_000
MAX_LEVELS = 100
MAX_ID_LENGTH = 200
MAX_NUMBER = 1e12

TOO_DEEP = f"is nested more than {MAX_DEPTH} deep"
TOO_LARGE = f"is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB"
TOO_MANY_VALUES = f"holds more than {MAX_VALUES:,} values"
