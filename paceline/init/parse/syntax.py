"""A script's statements, from tree-sitter's bash grammar. Words stay as they are written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from paceline.init.parse.words import NO_BREAK_SPACE, Unreadable, split_words

# The grammar cuts words such as `$a/$b/c` in two, joins `a=1 b=2` to the next line, and takes `[` for syntax.
# So it is shown plain letters in their place, byte for byte, and words are read from the real text.
_HIDDEN = re.compile(
    rb"""\\[\\$]|\$\{[^{}'"`\n$()]*\}|\$\(\([^()'"`\n]*\)\)|\$[\w@*#?$!]|\$(?=[\s"/|])|^\\(?=\w)
    |(?<![^\s;&|(])\[(?=\s)|(?<=\s)\](?![^\s;&|)])|(?<=\s)==?~?(?=\s)(?![^\n]*(?:\]\]|\)\)))
    |(?<=[ \t])\w+=(?![(=~]|[^\n;]*=\()|[\x80-\xff]""",
    re.MULTILINE | re.VERBOSE,
)
_TIMED_BLOCK = re.compile(rb"(?<![^\s;&])time(?= +(?:[({]|(?:for|while|if) ))")
_RESERVED = {"{", "}", "then", "else", "elif", "fi", "do", "done", "esac", "coproc"}
_SIMPLE = {"command", "variable_assignment", "variable_assignments", "declaration_command", "unset_command"}
_REDIRECTS = {"file_redirect", "herestring_redirect", "heredoc_redirect"}
_OPERATOR = re.compile(r"[0-9]*(?:<<<|&>>|&>|>>|>&|<&|>\||<>|>|<)")
_STATUS_TEST = re.compile(r"""(?:\[\[?|test|\(\()\s*"?\$\{?\?\}?"?\s*(-eq|==?|-ne|!=|-gt)\s*"?0"?\s*[\])]*""")


@dataclass(frozen=True)
class Redirect:
    """A here-document has its body as `target`, and the operator `<<`, or `<<'` if it is not expanded."""

    operator: str
    target: str


@dataclass(frozen=True)
class Statement:
    line: int
    text: str


@dataclass(frozen=True)
class Command(Statement):
    words: tuple[str, ...]
    redirects: tuple[Redirect, ...] = ()


@dataclass(frozen=True)
class Group(Statement):
    kind: Literal["sequence", "subshell", "background", "pipe", "not"]
    parts: tuple[Statement, ...]
    redirects: tuple[Redirect, ...] = ()


@dataclass(frozen=True)
class Choice(Statement):
    """`if`, `&&` or `||`."""

    condition: Statement
    yes: Statement | None
    no: Statement | None
    is_list: bool = False


@dataclass(frozen=True)
class Case(Statement):
    word: str
    arms: tuple[tuple[tuple[str, ...], Statement], ...]


@dataclass(frozen=True)
class For(Statement):
    variable: str
    words: tuple[str, ...]
    body: Statement


@dataclass(frozen=True)
class While(Statement):
    condition: Statement
    body: Statement
    after_each: Statement | None = None


@dataclass(frozen=True)
class Function(Statement):
    name: str
    body: Statement


@dataclass(frozen=True)
class Unparsed(Statement):
    why: str


def parse(text: str, line: int | None = None) -> Group:
    """With `line`, the text comes from that line of a script, and all its statements count as on it."""
    source = text.encode() + b"\n"
    shown = _HIDDEN.sub(lambda match: b"_" * len(match[0]), _TIMED_BLOCK.sub(b"    ", source))
    root = Parser(Language(tree_sitter_bash.language())).parse(shown).root_node
    reader = _Reader(source, line)
    return reader.sequence(root, [root] if root.is_error else root.children)


class _Reader:
    def __init__(self, source: bytes, line: int | None) -> None:
        self._source = source
        self._fixed_line = line

    def _text(self, first: Node, last: Node | None = None) -> str:
        return self._source[first.start_byte : (last or first).end_byte].decode(errors="replace")

    def _at(self, first: Node, last: Node | None = None) -> tuple[int, str]:
        line = self._fixed_line or self._source.count(b"\n", 0, first.start_byte) + 1
        return line, self._text(first, last)

    def sequence(self, whole: Node, nodes: Sequence[Node]) -> Group:
        parts: list[Statement] = []
        for index, node in enumerate(nodes):
            if index and self._runs_on(nodes[index - 1], node):
                parts.append(Unparsed(*self._at(node), "its syntax was not understood"))
            elif node.type == "&" and parts:
                parts[-1] = Group(parts[-1].line, parts[-1].text, "background", (parts[-1],))
            elif node.is_named and node.type != "comment":
                parts.append(self._statement(node))
                parts[-2:] = _with_status_test_joined(parts[-2:])
        line, text = self._at(whole)
        return Group(parts[0].line if parts else line, text, "sequence", tuple(parts))

    def _runs_on(self, first: Node, second: Node) -> bool:
        """Whether the grammar has made two statements of what nothing divides."""
        gap = self._source[first.end_byte - 1 : second.start_byte + 1].replace(b"\\\n", b"")
        return all(each.is_named and each.type != "comment" for each in (first, second)) and b"\n" not in gap

    def _statement(self, node: Node) -> Statement:
        try:
            broken = any(each.is_error or each.is_missing for each in (node, *node.children))
            if broken or (node.has_error and node.type in _SIMPLE):
                raise Unreadable("its syntax was not understood")
            if node.type in _SIMPLE or node.type == "test_command" or self._text(node).startswith("(("):
                return self._command(node)
            read = getattr(self, f"_{node.type}", None)
            if read is None:
                raise Unreadable("its syntax was not understood")
            statement: Statement = read(node)
        except Unreadable as error:
            pasted = NO_BREAK_SPACE in self._text(node)
            return Unparsed(
                *self._at(node), "it has a no-break space; type a plain one" if pasted else str(error)
            )
        return statement

    def _command(self, node: Node) -> Statement:
        text, start, kept = self._text(node), node.start_byte, b""
        if text.startswith("(("):
            return Command(*self._at(node), ("((", text[2:-2]))
        redirects = [each for each in node.children if each.type in _REDIRECTS]
        for each in redirects:
            kept, start = kept + self._source[start : each.start_byte], each.end_byte
        words = split_words((kept + self._source[start : node.end_byte]).decode(), one_line=True)
        if _RESERVED.intersection(words[:1]):
            raise Unreadable("its syntax was not understood")
        return self._redirected(Command(*self._at(node), tuple(words)), redirects)

    def _redirected_statement(self, node: Node) -> Statement:
        body = node.child_by_field_name("body")
        statement = self._statement(body) if body else Command(*self._at(node), ())
        statement = self._redirected(statement, [each for each in node.children if each.type in _REDIRECTS])
        return replace(statement, text=self._text(node))

    def _redirected(self, statement: Statement, nodes: Sequence[Node]) -> Statement:
        for node in nodes:
            if node.has_error:
                raise Unreadable("its redirection was not understood")
            if node.type == "heredoc_redirect":
                statement = self._heredoc(statement, node)
                continue
            text = self._text(node)
            operator = _OPERATOR.match(text)
            if operator is None:
                raise Unreadable("its redirection was not understood")
            # The grammar takes the arguments that follow a redirection for more targets.
            target, *more = split_words(text[operator.end() :]) or [""]
            statement = _attached(statement, Redirect(operator[0], target), more, text)
        return statement

    def _heredoc(self, statement: Statement, node: Node) -> Statement:
        """The grammar puts the rest of the first line inside the here-document's node."""
        parts = {each.type: each for each in node.children}
        start, end = parts["heredoc_start"], parts["heredoc_end"]
        first = self._source.index(b"\n", self._head_end(node))
        body = self._source[first + 1 : end.start_byte].decode().rstrip("\t")
        body = re.sub(r"(?m)^\t+", "", body) if "<<-" in parts else body
        operator = "<<'" if re.search(r"""['"\\]""", self._text(start)) else "<<"
        more = [self._text(each) for each in node.children_by_field_name("argument")]
        statement = self._redirected(statement, node.children_by_field_name("redirect"))
        written = f"<<{self._text(start)}\n{body}{self._text(end)}"
        statement = _attached(statement, Redirect(operator, body), more, written)
        if right := node.child_by_field_name("right"):
            return _and_or(statement, "&&" if "&&" in parts else "||", self._statement(right))
        if pipe := parts.get("pipeline"):
            rest = (self._statement(each) for each in pipe.named_children)
            return Group(statement.line, statement.text, "pipe", (statement, *rest))
        return statement

    @staticmethod
    def _head_end(heredoc: Node) -> int:
        return max(
            each.end_byte for each in heredoc.children if each.type not in ("heredoc_body", "heredoc_end")
        )

    def _operands(self, node: Node) -> list[Statement]:
        return [self._statement(each) for each in node.named_children if each.type != "comment"]

    def _list(self, node: Node) -> Statement:
        left, right = self._operands(node)
        return _and_or(left, "&&" if any(each.type == "&&" for each in node.children) else "||", right)

    def _pipeline(self, node: Node) -> Statement:
        first, *rest = self._operands(node)
        return _piped(first, rest, self._text(node))

    def _negated_command(self, node: Node) -> Statement:
        return Group(*self._at(node), "not", tuple(self._operands(node)))

    def _compound_statement(self, node: Node) -> Statement:
        return self.sequence(node, node.children)

    _do_group = _compound_statement

    def _subshell(self, node: Node) -> Statement:
        return replace(self.sequence(node, node.children), kind="subshell")

    def _if_statement(self, node: Node) -> Statement:
        clauses = [node, *(each for each in node.children if each.type in ("elif_clause", "else_clause"))]
        rest: Statement | None = None
        for clause in reversed(clauses):
            nodes = [each for each in clause.children if each not in clauses]
            if clause.type == "else_clause":
                rest = self.sequence(clause, nodes)
                continue
            then = [each.type for each in nodes].index("then")
            line, text = self._at(clause, node)
            condition, yes = self.sequence(clause, nodes[:then]), self.sequence(clause, nodes[then:])
            only = condition.parts[0] if len(condition.parts) == 1 else condition
            rest = Choice(line, text.removeprefix("el"), only, yes, rest)
        assert rest
        return rest

    def _case_statement(self, node: Node) -> Statement:
        arms = []
        for item in (each for each in node.children if each.type == "case_item"):
            kinds = [each.type for each in item.children]
            if item.has_error or ";&" in kinds or ";;&" in kinds:
                raise Unreadable("one of its cases falls through, or was not understood")
            patterns = tuple(map(self._text, item.children_by_field_name("value")))
            arms.append((patterns, self.sequence(item, item.children[kinds.index(")") :])))
        return Case(*self._at(node), self._text(_field(node, "value")), tuple(arms))

    def _for_statement(self, node: Node) -> Statement:
        if node.children[0].type == "select":
            raise Unreadable("it asks a person to choose")
        values = node.children_by_field_name("value")
        words = split_words(self._text(values[0], values[-1])) if values else ['"$@"']
        name, body = self._text(_field(node, "variable")), self._statement(_field(node, "body"))
        return For(*self._at(node), name, tuple(words), body)

    def _c_style_for_statement(self, node: Node) -> Statement:
        line, text = self._at(node)
        head = re.match(r"for\s*\(\(([^;]*);([^;]*);(.*?)\)\)", text, re.DOTALL)
        if head is None:
            raise Unreadable("its syntax was not understood")
        start, test, step = (
            Command(line, f"(({each}))", ("((", each.strip() or "1")) for each in head.groups()
        )
        loop = While(line, text, test, self._statement(_field(node, "body")), step)
        return Group(line, text, "sequence", (start, loop))

    def _while_statement(self, node: Node) -> Statement:
        nodes = node.children_by_field_name("condition")
        condition = replace(self.sequence(node, nodes), text=self._text(nodes[0], nodes[-1]))
        if node.children[0].type == "until":
            condition = replace(condition, kind="not", parts=(condition,))
        return While(*self._at(node), condition, self._statement(_field(node, "body")))

    def _function_definition(self, node: Node) -> Statement:
        body = self._redirected(
            self._statement(_field(node, "body")), node.children_by_field_name("redirect")
        )
        return Function(*self._at(node), self._text(_field(node, "name")), body)


def _field(node: Node, name: str) -> Node:
    if (child := node.child_by_field_name(name)) is None:
        raise Unreadable("its syntax was not understood")
    return child


def _and_or(left: Statement, operator: str, right: Statement) -> Choice:
    yes, no = (right, None) if operator == "&&" else (None, right)
    head, newline, heredoc = left.text.partition("\n") if "<<" in left.text else (left.text, "", "")
    return Choice(left.line, f"{head} {operator} {right.text}{newline}{heredoc}", left, yes, no, is_list=True)


def _piped(first: Statement, rest: Sequence[Statement], text: str) -> Statement:
    """The grammar reads `a && b 2>&1 | c` as if `a && b` were piped."""
    if isinstance(first, Choice) and first.is_list and (last := first.yes or first.no):
        piped = _piped(last, rest, " | ".join(each.text for each in (last, *rest)))
        return _and_or(first.condition, "&&" if first.yes else "||", piped)
    return Group(first.line, text, "pipe", (first, *rest))


def _attached(statement: Statement, redirect: Redirect, words: Sequence[str], written: str) -> Statement:
    """The grammar gives a whole list or pipe the redirection that belongs to its last command."""
    text = statement.text if written in statement.text else f"{statement.text} {written}"
    if isinstance(statement, Command):
        return Command(statement.line, text, (*statement.words, *words), (*statement.redirects, redirect))
    if isinstance(statement, Choice) and statement.is_list and (last := statement.yes or statement.no):
        last = _attached(last, redirect, words, written)
        return _and_or(statement.condition, "&&" if statement.yes else "||", last)
    if isinstance(statement, Group) and statement.kind in ("pipe", "not"):
        last = _attached(statement.parts[-1], redirect, words, written)
        return replace(statement, text=text, parts=(*statement.parts[:-1], last))
    return Group(statement.line, text, "sequence", (statement,), (redirect,))


def _with_status_test_joined(pair: list[Statement]) -> list[Statement]:
    """`a; if [ $? -eq 0 ]` is `if a`."""
    first, second = pair[0], pair[-1]
    is_plain = isinstance(first, Command) or (isinstance(first, Group) and first.kind == "pipe")
    if not (
        is_plain and isinstance(second, Choice) and (test := _STATUS_TEST.fullmatch(second.condition.text))
    ):
        return pair
    yes, no = (second.yes, second.no) if test[1] in ("-eq", "=", "==") else (second.no, second.yes)
    return [Choice(first.line, f"{first.text}\n{second.text}", first, yes, no)]
