"""A quicker `dataclasses.replace`, for the wide records that a large graph copies many thousand times.

It does not call `__init__`, so it is only for those with no slots and no `__post_init__`.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # so that the names and types of the changes are checked
    from dataclasses import replace as replace
else:

    def replace(record: Any, /, **changes: Any) -> Any:
        fields, values = record.__dataclass_fields__, vars(record)
        if not changes.keys() <= fields.keys():
            raise TypeError(f"{type(record).__name__} has no field {min(changes.keys() - fields.keys())}")
        if len(values) > len(fields):  # What a cached property found may not hold for the copy.
            values = {name: values[name] for name in fields}
        copy = object.__new__(type(record))
        object.__setattr__(copy, "__dict__", values | changes)
        return copy
