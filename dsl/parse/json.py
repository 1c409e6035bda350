"""JSON with comments, trailing commas, and several top-level objects in a row.

Comments and trailing commas are blanked out, which keeps every line and column, and the rest goes to the
standard decoder. A pure-Python JSON5 parser is far too slow for large pipelines.
"""

import json
import re
from functools import lru_cache
from typing import Any

from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.parse import limits
from paceline.dsl.parse.tree import ParsedObject, number_or_text

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(?P<blank>//[^\n]*|/\*(?s:.*?)\*/)|/\*(?s:.*)")
_STRING_OR_TRAILING_COMMA = re.compile(rf"{_STRING}|(?P<blank>,)(?=\s*+[\]}}])")
_GAP = re.compile(r"\s*")
_HINTS = {
    "'": "text goes in double quotes",
    "“": "text goes in straight double quotes",
    "#": "a comment starts with //, and a port such as #ID.o1 goes in double quotes",
    "\\": "write a backslash as \\\\",
    "`": "remove the Markdown fence",
    "\xa0": "this is a no-break space",
}


def parse_json(text: str, file: str) -> list[Any]:
    text = _STRING_OR_COMMENT.sub(_blank, text)
    if text.count(",") > limits.MAX_VALUES and re.sub(_STRING, "", text).count(",") > limits.MAX_VALUES:
        raise PipelineError([Fault(limits.TOO_MANY_VALUES, file)])
    text = _STRING_OR_TRAILING_COMMA.sub(_blank, text)
    number = lru_cache(maxsize=1024)(number_or_text)
    decoder = json.JSONDecoder(
        object_pairs_hook=ParsedObject, parse_int=number, parse_float=number, parse_constant=str
    )
    documents = []
    position = _skip_gap(text, 0)
    try:
        while position < len(text):
            document, position = decoder.raw_decode(text, position)
            documents.append(document)
            position = _skip_gap(text, position)
            if len(documents) > limits.MAX_VALUES:
                raise PipelineError([Fault(limits.TOO_MANY_VALUES, file)])
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise PipelineError([Fault(_explain(error), file, place)]) from None
    except RecursionError:
        raise PipelineError([Fault(limits.TOO_DEEP, file)]) from None
    return documents


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0]) if match["blank"] else match[0]


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _explain(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + 1]
    hint = _HINTS.get(found) if found else "the file ends too early"
    problem = error.msg.removesuffix(" at").removesuffix(" starting")
    return f"is not valid JSON: {problem[0].lower()}{problem[1:]}" + (f" ({hint})" if hint else "")
