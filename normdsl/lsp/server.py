"""The protocol's requests, answered from the open documents."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from importlib.metadata import version

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from normdsl.diagnostics import Diagnostic, InputError, Span
from normdsl.language.loader import locate_import
from normdsl.language.syntax import ast
from normdsl.language.syntax.formatter.text import formatted
from normdsl.lsp.completion import completions
from normdsl.lsp.context import token_at
from normdsl.lsp.document import Document
from normdsl.lsp.meanings import hover_text, symbol_at
from normdsl.lsp.positions import Positions

# Seconds without a keystroke before a file is checked.
_PAUSE = 0.15
_MOST_DIAGNOSTICS = 200
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Hint,
}
_TOP = types.Range(types.Position(0, 0), types.Position(0, 0))


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__(
            "normdsl", version("normdsl"), text_document_sync_kind=types.TextDocumentSyncKind.Full
        )
        self.documents: dict[str, Document] = {}
        self.feature(types.TEXT_DOCUMENT_DID_OPEN)(_opened)
        self.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_changed)
        self.feature(types.TEXT_DOCUMENT_DID_SAVE)(_saved)
        self.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_closed)
        self.feature(types.TEXT_DOCUMENT_HOVER)(_hover)
        self.feature(types.TEXT_DOCUMENT_DEFINITION)(_definition)
        self.feature(types.TEXT_DOCUMENT_FORMATTING)(_format)
        self.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["."]))(
            _complete
        )

    def refresh(self, uri: str) -> Document:
        self.documents[uri] = Document(self.workspace.get_text_document(uri), self.workspace.position_codec)
        return self.documents[uri]

    def publish(self, document: Document) -> None:
        problems = sorted(document.problems(), key=lambda problem: _SEVERITIES[problem.severity].value)
        diagnostics = [self._diagnostic(document, problem) for problem in problems[:_MOST_DIAGNOSTICS]]
        number = self.workspace.get_text_document(document.uri).version
        self.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(document.uri, diagnostics, number)
        )

    def location(self, document: Document, span: Span) -> types.Location | None:
        """None in the text that a Declare model is converted to, which no file holds."""
        if span.source.name == document.source.name:
            return types.Location(document.uri, document.positions.range(span.start, span.end))
        if path := document.outline.paths.get(span.source.name):
            positions = Positions(span.source.text, self.workspace.position_codec)
            return types.Location(path.resolve().as_uri(), positions.range(span.start, span.end))
        return None

    def _diagnostic(self, document: Document, problem: Diagnostic) -> types.Diagnostic:
        """One that lies in another file is shown at the import that brings that file in."""
        message, span, shown, related = problem.message, problem.place, _TOP, None
        if isinstance(span, Span) and span.source.name == document.source.name:
            shown = document.positions.range(span.start, span.end)
        elif isinstance(span, Span):
            message = f"{span}: {message}"
            if route := document.outline.routes.get(span.source.name):
                shown = document.positions.range(route.span.start, route.span.end)
            if location := self.location(document, span):
                related = [types.DiagnosticRelatedInformation(location, problem.message)]
        return types.Diagnostic(
            shown,
            f"{message}\nhelp: {problem.help}" if problem.help else message,
            _SEVERITIES[problem.severity],
            problem.code,
            source="normdsl",
            tags=[types.DiagnosticTag.Unnecessary] if problem.code == "unused" else None,
            related_information=related,
        )


def _opened(server: Server, params: types.DidOpenTextDocumentParams) -> None:
    server.publish(server.refresh(params.text_document.uri))


def _changed(server: Server, params: types.DidChangeTextDocumentParams) -> None:
    document = server.refresh(params.text_document.uri)

    def check() -> None:
        if server.documents.get(document.uri) is document:
            server.publish(document)

    asyncio.get_running_loop().call_later(_PAUSE, check)


def _saved(server: Server, params: types.DidSaveTextDocumentParams) -> None:
    """Any open file may import the saved one."""
    for uri in list(server.documents):
        server.publish(server.refresh(uri))


def _closed(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    server.documents.pop(params.text_document.uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))


def _hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    document = server.documents[params.text_document.uri]
    word = token_at(document.text, document.positions.offset(params.position))
    if word and (text := hover_text(document, word)):
        content = types.MarkupContent(types.MarkupKind.Markdown, text)
        return types.Hover(content, document.positions.range(*word.span()))
    return None


def _definition(server: Server, params: types.DefinitionParams) -> types.Location | None:
    document = server.documents[params.text_document.uri]
    word = token_at(document.text, document.positions.offset(params.position))
    if word is None:
        return None
    node = next(iter(document.outline.around(word.start())), None)
    if symbol := symbol_at(document, word):
        if location := server.location(document, symbol.name.span):
            return location
        node = document.outline.routes.get(symbol.name.span.source.name)
    if isinstance(node, ast.Import):
        with suppress(InputError):
            path, _ = locate_import(node.target, document.path.parent)
            return types.Location(path.resolve().as_uri(), _TOP) if path.is_file() else None
    return None


def _complete(server: Server, params: types.CompletionParams) -> list[types.CompletionItem]:
    document = server.documents[params.text_document.uri]
    replaced, choices = completions(document, document.positions.offset(params.position))
    place = document.positions.range(*replaced)
    quoted = document.text.startswith('"', replaced[0])
    return [
        types.CompletionItem(
            choice.text,
            kind=choice.icon,
            documentation=types.MarkupContent(types.MarkupKind.Markdown, choice.meaning)
            if choice.meaning
            else None,
            sort_text=f"{order:06}",
            filter_text=choice.text if quoted else choice.text.strip('"'),
            text_edit=types.TextEdit(place, choice.text),
        )
        for order, choice in enumerate(choices)
    ]


def _format(server: Server, params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    """A text that does not parse is left alone: its diagnostics say why."""
    document = server.documents[params.text_document.uri]
    try:
        text = formatted(document.source, scenario=document.is_scenario)
    except InputError:
        return None
    whole = document.positions.range(0, len(document.text))
    return [] if text == document.text else [types.TextEdit(whole, text.replace("\n", document.line_end))]
