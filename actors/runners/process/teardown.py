"""Spares a script the last step of Python's exit, where nothing can come of it.

After the exit handlers, Python takes every module apart. With PySpark that costs more than a small script
does. But it is also what writes out a file that was left open, so any doubt means that it takes place.
"""

import atexit
import ctypes
import gc
import io
import socket
import sys
import weakref
from importlib.machinery import EXTENSION_SUFFIXES
from types import BuiltinFunctionType, GeneratorType, ModuleType
from typing import Any

# The compiled code of these keeps no unwritten data in objects that lack a `__del__`.
_PLAIN_PACKAGES = (sys.stdlib_module_names - {"_dbm", "_gdbm", "_sqlite3"}) | {"numpy", "psutil"}
_FILES = (io.FileIO, io.BufferedWriter, io.BufferedRandom, io.BufferedRWPair, io.TextIOWrapper)
_NOTHING_TO_WRITE = (io.BufferedReader, io.BytesIO, io.StringIO, socket.socket, socket.SocketIO)
# Made after the freeze, so the collector must know of it.
_first_object: list[object] | None = None


def register() -> None:
    """Before any other import: no exit handler may run after this one."""
    if not atexit._ncallbacks():
        atexit.register(_skip_if_idle)


def begin() -> None:
    """What exists by now belongs to the libraries, and the collector passes it over."""
    global _first_object
    gc.freeze()
    _first_object = []


def _skip_if_idle() -> None:
    if _first_object is None:
        return
    is_idle = False
    try:
        has_own_streams = (sys.stdout, sys.stderr) != (sys.__stdout__, sys.__stderr__)
        is_idle = not (has_own_streams or _has_other_compiled_code() or _has_finalisers())
    finally:
        if is_idle:
            gc.freeze()
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(dict(sys.modules)))  # never freed
            sys.modules.clear()
        else:
            gc.unfreeze()


def _has_other_compiled_code() -> bool:
    """Its objects may write as they are freed, with no sign of that in Python."""
    suffixes = tuple(EXTENSION_SUFFIXES)
    return any(
        type(module) is not ModuleType or str(vars(module).get("__file__")).endswith(suffixes)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in _PLAIN_PACKAGES
    ) or any(name in sys.modules for name in set(sys.builtin_module_names) - _PLAIN_PACKAGES)


def _has_finalisers() -> bool:
    made = gc.get_objects()
    if not any(each is _first_object for each in made):  # the script has frozen some of its own
        return True
    callbacks = filter(None, (each.__callback__ for each in made if type(each) is weakref.ref))
    if not all(map(_is_a_librarys, callbacks)):
        return True
    kinds = {id(kind): kind for kind in map(type, made)}  # a class need not have a hash
    finalised = {number for number, kind in kinds.items() if _may_write(kind)}
    return any(id(type(each)) in finalised and not _is_finished(each) for each in made)


def _is_a_librarys(callback: object) -> bool:
    package = str(getattr(callback, "__module__", None)).partition(".")[0]
    return type(callback) is BuiltinFunctionType or package in _PLAIN_PACKAGES or package == "py4j"


def _may_write(kind: type) -> bool:
    owner = next((each for each in kind.__mro__ if "__del__" in vars(each)), None)
    return not (owner is None or kind in _NOTHING_TO_WRITE or str(owner.__module__).startswith("py4j."))


def _is_finished(made: Any) -> bool:
    if type(made) is GeneratorType:
        return made.gi_frame is None
    try:
        return type(made) in _FILES and (made.closed or not made.writable())
    except ValueError:  # it has been detached
        return True
