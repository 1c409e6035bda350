"""What a compiled class says of itself, read from its constant pool."""

import re
import struct
from dataclasses import dataclass

_MAGIC = b"\xca\xfe\xba\xbe"
_TEXT, _LONG, _DOUBLE, _LITERAL = 1, 5, 6, 8
_SIZE_BY_TAG = {
    **dict.fromkeys((7, 8, 16, 19, 20), 2),
    15: 3,
    **dict.fromkeys((3, 4, 9, 10, 11, 12, 17, 18), 4),
    **dict.fromkeys((_LONG, _DOUBLE), 8),
}
_JAVA_8 = 52  # Scala 2.12 writes nothing older.


def _any_class(names: str) -> re.Pattern[bytes]:
    """Matches a class of Scala's library, alone or in a descriptor, unless shading has moved it."""
    return re.compile(rf"(?:^|(?<![\w/$])[BCDFIJSZ]*L)scala/(?:{'|'.join(names.split())})\b".encode(), re.M)


_SINCE_2_13 = _any_class(
    """collection/immutable/ArraySeq collection/IterableOnce collection/IterableOps collection/ArrayOps
    collection/StringOps collection/SeqOps runtime/ModuleSerializationProxy"""
)
_UNTIL_2_12 = _any_class(
    """Serializable collection/GenTraversableOnce collection/TraversableOnce collection/generic/CanBuildFrom
    collection/mutable/WrappedArray collection/mutable/ArrayOps collection/immutable/StringOps"""
)
_UNTIL_2_11 = _any_class(r"[\w/]+\$class")


@dataclass(frozen=True)
class ClassFile:
    """`names` are those of classes, members, descriptors and attributes, and not string literals."""

    format: int
    names: frozenset[bytes]

    @property
    def has_main(self) -> bool:
        return {b"main", b"([Ljava/lang/String;)V"} <= self.names

    @property
    def scala_version(self) -> str | None:
        """None for Java, and for Scala that uses nothing particular to a version."""
        text = b"\n".join(self.names)
        if b"TASTY" in self.names and b"Scala" in self.names:
            return "3"
        if _SINCE_2_13.search(text):
            return "2.13"
        if _UNTIL_2_11.search(text) or (self.format < _JAVA_8 and b"ScalaSig" in self.names):
            return "2.11"
        return "2.12" if self.format >= _JAVA_8 and _UNTIL_2_12.search(text) else None


def read_class(data: bytes) -> ClassFile:
    """One that cannot be parsed has no names; the JVM will say what is wrong with it."""
    try:
        magic, _, major, count = struct.unpack_from(">4sHHH", data)
        return ClassFile(major, _names(data, count) if magic == _MAGIC else frozenset())
    except (struct.error, KeyError):
        return ClassFile(0, frozenset())


def _names(data: bytes, count: int) -> frozenset[bytes]:
    texts: dict[int, bytes] = {}
    literals: set[int] = set()
    index, at = 1, 10
    while index < count:
        tag, operand = struct.unpack_from(">BH", data, at)
        if tag == _TEXT:
            texts[index] = data[at + 3 : at + 3 + operand]
        elif tag == _LITERAL:
            literals.add(operand)
        at += 3 + operand if tag == _TEXT else 1 + _SIZE_BY_TAG[tag]
        index += 2 if tag in (_LONG, _DOUBLE) else 1
    return frozenset(text for index, text in texts.items() if index not in literals or text == b"main")
