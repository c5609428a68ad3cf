"""The language server as a process, spoken to by pygls's client."""

import asyncio
import itertools
import sys

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient

from normdsl.cli import lsp
from support.command import normdsl_command

COMMON = """# 😀\x0c\u2028
sort Care = {Triage, "😀 Release", Lactate}
role Doctor = {Chief}
action Does(Care)
action Signs
state lactate: number
# Above the <b>limit</b>.
def high(a) = a.lactate > 2
"""
IMPORT = 'import "common.norm"\n'
NORM = (
    IMPORT + 'norm prompt "Be prompt" { forall c (Does(c, Triage) -> eventually[0, 1h] Does(c, Lactate)) }\n'
)


class Editor:
    """Texts mark the cursor with `|`."""

    def __init__(self, folder, encodings=None):
        self.folder, self.numbers, self.published = folder, itertools.count(), asyncio.Queue()
        self.loop = asyncio.new_event_loop()
        self.client = LanguageClient("test", "1")
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self.published.put_nowait(params)
        )
        self.wait(self.client.start_io(sys.executable, "-m", "normdsl", "lsp"))
        general = types.GeneralClientCapabilities(position_encodings=encodings)
        self.ask("initialize", types.InitializeParams(types.ClientCapabilities(general=general)))
        self.tell("initialized", types.InitializedParams())

    def wait(self, awaitable):
        return self.loop.run_until_complete(asyncio.wait_for(awaitable, 60))

    def ask(self, method, params):
        async def request():
            return await self.client.protocol.send_request_async(method, params)

        return self.wait(request())

    def tell(self, method, params):
        async def notify():
            self.client.protocol.notify(method, params)

        self.wait(notify())

    def diagnostics(self):
        while (published := self.wait(self.published.get())).uri != self.document.uri:
            pass
        return list(published.diagnostics)

    def open(self, text, suffix=".norm"):
        uri = (self.folder / f"my file {next(self.numbers)}{suffix}").as_uri()
        self.document = types.TextDocumentIdentifier(uri)
        item = types.TextDocumentItem(uri, "normdsl", 1, text)
        self.tell("textDocument/didOpen", types.DidOpenTextDocumentParams(item))
        return self.diagnostics()

    def at(self, method, text, suffix=".norm"):
        self.open(text.replace("|", ""), suffix)
        *above, line = text.partition("|")[0].split("\n")
        position = types.Position(len(above), len(line.encode("utf-16-le")) // 2)
        params = {"hover": types.HoverParams, "definition": types.DefinitionParams}.get(
            method, types.CompletionParams
        )
        return self.ask(f"textDocument/{method}", params(self.document, position))

    def formatting(self, text):
        self.open(text)
        options = types.FormattingOptions(2, True)
        return self.ask("textDocument/formatting", types.DocumentFormattingParams(self.document, options))

    def quit(self):
        self.ask("shutdown", None)
        self.tell("exit", None)
        self.wait(self.client.stop())
        self.loop.close()


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("work space"))
    (editor.folder / "common.norm").write_text(COMMON, encoding="utf-8")
    (editor.folder / "outer.norm").write_text(IMPORT)
    (editor.folder / "model.decl").write_text("Response[Pay, Ship]\n")
    yield editor
    editor.quit()


def where(found):
    return (found.range.start.line, found.range.start.character, found.range.end.character)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_error_is_placed_in_utf_16_units(editor, end):
    (found,) = editor.open(f'action Signs # \x0c\u2028{end}norm n "😀" {{ forall a (Sings(a)) }}')
    assert where(found) == (1, 24, 29)
    assert found.severity == types.DiagnosticSeverity.Error and "did you mean `Signs`?" in found.message


def test_an_editor_may_ask_for_utf_8(tmp_path):
    editor = Editor(tmp_path, ["utf-8"])
    try:
        assert where(*editor.open('norm n "😀" { forall a (Sings(a)) }')) == (0, 26, 31)
    finally:
        editor.quit()


def test_findings_and_scenario_keys(editor):
    assert editor.open(NORM) == []
    (unused,) = editor.open(NORM + "state age: number")
    assert (unused.code, where(unused)) == ("unused", (2, 6, 9))
    (misspelt,) = editor.open('scenario "s" { field { duration = 1 cels = 20 } }', ".scenario")
    assert where(misspelt) == (0, 36, 40) and "`cells`" in misspelt.message


def test_diagnostics_follow_changes_and_end_with_the_document(editor):
    assert editor.open(NORM) == []
    changed = types.VersionedTextDocumentIdentifier(2, editor.document.uri)
    change = types.TextDocumentContentChangeWholeDocument(NORM + "norm")
    editor.tell("textDocument/didChange", types.DidChangeTextDocumentParams(changed, [change]))
    assert "ends too soon" in editor.diagnostics()[0].message
    editor.tell("textDocument/didClose", types.DidCloseTextDocumentParams(editor.document))
    assert editor.diagnostics() == []


def test_an_imported_mistake_shows_at_the_import_until_it_is_mended(editor):
    imported = editor.folder / "faulty.norm"
    imported.write_text("state x: numbr")
    (found,) = editor.open('\nimport "faulty.norm"')
    location = found.related_information[0].location
    assert (where(found), location.uri, where(location)) == ((1, 0, 20), imported.as_uri(), (0, 9, 14))
    imported.write_text("state x: number")
    saved = types.TextDocumentIdentifier(imported.as_uri())
    editor.tell("textDocument/didSave", types.DidSaveTextDocumentParams(saved))
    assert editor.diagnostics() == []


@pytest.mark.parametrize(
    ("text", "suffix", "expected"),
    [
        (NORM + "space s = {pro|mpt}", ".norm", "within 1 hour"),
        (
            IMPORT + "def f(a) = hi|gh(a)",
            ".norm",
            "def high(a) = a.lactate > 2\n```\n\nAbove the \\<b\\>limit",
        ),
        (IMPORT + "norm n { forall a (a.lac|tate >", ".norm", "state lactate: number"),
        ('state x|: text from "```"', ".norm", '````normdsl\nstate x: text from "```"\n````'),
        ("def f(p) = earl|ier p", ".norm", "this step left out"),
        ("scenario { rep|eat = 2 }", ".scenario", "How many times"),
    ],
)
def test_hover(editor, text, suffix, expected):
    assert expected in editor.at("hover", text, suffix).contents.value


@pytest.mark.parametrize("text", ["|", "# hi|gh", IMPORT + 'norm n "Tri|age" { forall a (true) }'])
def test_nothing_to_tell(editor, text):
    assert editor.at("hover", text) is None and editor.at("definition", text) is None


@pytest.mark.parametrize(
    ("text", "file", "expected"),
    [
        (
            'import "outer.norm"\nnorm n "😀😀😀😀" { forall a (Does(a, |lactate)) }',
            "common.norm",
            (1, 35, 42),
        ),
        (IMPORT + "def f(a) = a.lactate| > 1", "common.norm", (5, 6, 13)),
        (IMPORT + 'def f(a) = Does(a, "😀 Re|lease")\nnorm {', "common.norm", (1, 21, 33)),
        (IMPORT + "example { at 0: lac|tate = 1 }", "common.norm", (5, 6, 13)),
        ('import "com|mon.norm"', "common.norm", (0, 0, 0)),
        ('import "model.decl"\ndef f(c) = Does(c, P|ay)', "model.decl", (0, 0, 0)),
        ("import std.ver|tigo", "vertigo.norm", (0, 0, 0)),
        ("def f(x) = let x = x (x| > 1)", ".norm", (0, 15, 16)),
        ("def f(x) = let x = |x (x > 1)", ".norm", (0, 6, 7)),
    ],
)
def test_definition(editor, text, file, expected):
    location = editor.at("definition", text)
    assert location.uri.endswith(file) and where(location) == expected


@pytest.mark.parametrize(
    ("text", "offered", "left_out"),
    [
        ("no|", {"norm", "def", "example"}, {"and", "high"}),
        ("def f = (\nno|", set(), {"norm"}),
        ("def f = = \nno|", {"norm"}, {"high"}),
        ("norm |", set(), {"high", "norm"}),
        ("norm n { forall c, t (|", {"c", "t", "Does", "high", "once", "known"}, {"norm", "and", "Triage"}),
        ("norm n { forall c (x == 1 and hi|", {"c", "high"}, {"norm"}),
        ("norm n { forall c (Does(c, |\nnorm", {"Triage", '"😀 Release"'}, {"Chief", "high", "once"}),
        ("norm n { forall c (Does(c, {Triage, La|}", {"Lactate"}, {"Chief"}),
        ("norm n { forall c (Role(c, |", {"Doctor", "Chief"}, {"Triage"}),
        ("norm n { forall c (c.|", {"lactate"}, {"high", "once"}),
        ("norm n { forall c (exists x: |", {"Care", "Chief"}, {"high"}),
        ("norm n { forall c (true) |", {"unless"}, {"high", "norm"}),
        ("norm n { forall c (true) allow unused, |", {"always-holds"}, {"high"}),
        ("norm m { forall c (true) }\nnorm n { forall c (true) allow conflict with |", {"m"}, {"high"}),
        ("def f(who) = |\ndef later_on = 1", {"who", "later_on"}, set()),
        ("state s: |", {"number", "text", "Care"}, {"Chief"}),
        ("import std.|", {"vertigo"}, {"lactate"}),
        ("log { agent = x  table t { |", {"does", "lookup", "where"}, {"as_of"}),
        ("log { duplicates = |", {"keep", "drop"}, {"agent"}),
        ("example { at 0: |", {"Triage", "Signs", "lactate"}, {"Does"}),
        ("example { at 0 expect n |", {"violated", "none"}, {"Triage"}),
        ("# hi|", set(), {"high", "norm"}),
        ('scenario "s" { |', {"field", "seed", "sweep"}, {"cells"}),
        ("scenario { seed = 1 field { cells = 9 |", {"diffusion"}, {"seed"}),
        ("scenario { field named { boundary = |", {"periodic", "mirror"}, {"cells"}),
        ("scenario { field { phases = [{at: 1}, {at: 2, kernel: {|", {"sigma", "mu"}, {"at"}),
        ("scenario { field {} sweep field.kernel.|", {"sigma"}, {"cells"}),
        ("scenario { field {} expect max(field.|", {"peaks"}, {"boundary"}),
        ("import std.vertigo\nscenario { induction { enforced = [N1, |", {"N2", "controls"}, {"steps"}),
    ],
)
def test_completion_in_a_file_that_does_not_parse(editor, text, offered, left_out):
    items = editor.at("completion", IMPORT + text, ".scenario" if "scenario" in text else ".norm")
    labels = {item.label for item in items}
    assert offered <= labels and not left_out & labels


WORLD = (
    IMPORT
    + """world for c, t {
  shared lactate in 0..9 = 2
  next lactate = c.lactate + 1
  can Triage when high(c)
  pay -2 when Signs(c) and chance(0.5)
}
"""
)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("world", "An agent can choose Triage only if lactate is more than 2."),
        ("shared", "All agents share the state lactate, a whole number from 0 to 9"),
        ("next", "the state's value at the next step"),
        ("lactate = c", "After each step, lactate becomes lactate plus 1"),
        ("pay", "the agent loses 2."),
        ("chance", "true with probability p"),
    ],
)
def test_hover_in_a_world(editor, word, expected):
    assert expected in editor.at("hover", WORLD.replace(word, f"|{word}", 1)).contents.value


@pytest.mark.parametrize(
    ("word", "line"), [("lactate in", 5), ("lactate = c", 5), ("Triage", 1), ("c.lactate", 1)]
)
def test_definition_in_a_world(editor, word, line):
    location = editor.at("definition", WORLD.replace(word, f"|{word}", 1))
    assert location.uri.endswith("common.norm") == (word != "c.lactate") and where(location)[0] == line


@pytest.mark.parametrize(
    ("text", "offered", "left_out"),
    [
        ("|", {"own", "shared", "next", "can", "pay"}, {"high", "norm"}),
        ("pay 1 next |", {"lactate"}, {"high", "once"}),
        ("can |", {"Triage", "Signs"}, {"Does", "lactate"}),
        ("pay 1 when |", {"c", "t", "chance", "if", "previous"}, {"next", "later"}),
        ("pay if high(c) |", {"then"}, {"until", "pay"}),
    ],
)
def test_completion_in_a_world(editor, text, offered, left_out):
    labels = {item.label for item in editor.at("completion", f"{IMPORT}world for c, t {{\n  {text}")}
    assert offered <= labels and not left_out & labels


DATA = """sort User from "user"
sort Risk = {Low < High}
state risk: Risk
action Rates(User, Risk from "level")
action Does({Call}, User)
norm n {
  forall a, u: User (Rates(a, u, _) -> exists v: User, w: User (Rates(a, v, Low) and Does(a, Call, w)))
  unless a.risk >= High then Does(a, Call, u) matched Rates(a, u, Low)
}
never c { exists a, x: User (Rates(a, x, High)) }
example { at 0: Rates(ann, Low)  expect n none }
"""


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("n {", "But if risk is High, then instead"),
        ("c {", "No history that keeps all the norms may have a step at which, for some User x"),
        ("u, _", 'u: User\nsort User from "user"'),
        ("w))", "w: User"),
        ("_)", "Any value"),
        ("then", "G is asked for instead"),
        ("matched", "no earlier F has taken"),
        ("never", "no history keeps all norms"),
    ],
)
def test_hover_over_data(editor, word, expected):
    assert expected in editor.at("hover", DATA.replace(word, f"|{word}", 1)).contents.value


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("Risk\naction", (1, 5, 9)),
        ("User, Risk", (0, 5, 9)),
        ("User (Rates(a, u", (0, 5, 9)),
        ("User (Rates(a, v", (0, 5, 9)),
        ("u) matched", (6, 12, 13)),
        ("w))", (6, 55, 56)),
        ("x, High", (9, 20, 21)),
        ("High then", (1, 19, 23)),
        ("Rates(ann", (3, 7, 12)),
        ("Low)  expect", (1, 13, 16)),
    ],
)
def test_definition_over_data(editor, word, expected):
    assert where(editor.at("definition", DATA.replace(word, f"|{word}", 1))) == expected


@pytest.mark.parametrize(
    ("text", "offered", "left_out"),
    [
        ("|", {"possible", "never"}, {"matched"}),
        ("sort S as |", {"id", "number", "text"}, {"User"}),
        ("action G(User, |", {"User", "Risk"}, {"Low"}),
        ("norm m { forall a, t, p: User, q: |", {"User"}, {"Low"}),
        ("norm m { forall a, t, p: User, q: User (Rates(a, |", {"p", "q", "_"}, {"Low", "once"}),
        ("norm m { forall a (Rates(a, _, |", {"Low", "High", "_"}, {"Call"}),
        ("norm m { forall a (Does(a, Call, |", {"_"}, {"Call"}),
        ("norm m { forall a (a.risk >= |", {"Low", "High"}, {"Call"}),
        ("norm m { forall a (true) unless first |", {"then", "matched"}, {"Low"}),
        ("possible m { exists a, p: User (|", {"a", "p", "Rates"}, {"Low"}),
        ("example { at 0: |", {"Rates", "Call", "risk"}, {"Does", "Low"}),
        ("example { at 0: risk = |", {"Low", "High"}, {"Call"}),
    ],
)
def test_completion_over_data(editor, text, offered, left_out):
    labels = {item.label for item in editor.at("completion", DATA + text)}
    assert offered <= labels and not left_out & labels


def test_completion_inside_quotes_replaces_them(editor):
    items = editor.at("completion", IMPORT + 'def f(c) = Does(c, "😀|")')
    edit = next(item.text_edit for item in items if "Release" in item.label)
    assert (edit.new_text, where(edit)) == ('"😀 Release"', (1, 19, 23))


def test_formatting(editor):
    (edit,) = editor.formatting("def f=1\r\ndef g=2#😀")
    assert edit.new_text == "def f = 1\r\ndef g = 2  #😀\r\n"
    assert edit.range == types.Range(types.Position(0, 0), types.Position(1, 10))
    assert not editor.formatting("def f = 1\n") and not editor.formatting("def f=")


def test_without_pygls(monkeypatch):
    monkeypatch.setattr(lsp, "find_spec", lambda name: None)
    finished = normdsl_command("lsp")
    assert finished.status == 2 and "normdsl[lsp]" in finished.err
