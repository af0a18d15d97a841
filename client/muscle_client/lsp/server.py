"""The language server. It sends each buffer to the daemon, and shows what comes back."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from muscle_client import feed
from muscle_client.client import Client
from muscle_client.lsp import shapes
from muscle_client.lsp.shapes import Finding, Text
from muscle_client.render.terminal import one_line
from muscle_client.wire.errors import MuscleError
from muscle_client.wire.project import is_within, locate
from muscle_client.wire.version import VERSION

DISMISS = "muscle.dismiss"

_DEBOUNCE_SECONDS = 0.3
_REASONS = {"a false alarm": "A false alarm.", "intended": "It is intended."}
# A request to the daemon may hold 4 MiB, and escaping can make a character six bytes.
_LONGEST_BUFFER = 600_000


class Look(NamedTuple):
    source: str
    findings: list[Finding]
    remembers: bool
    """This is true if the project stores the file's findings, so saving it starts a review."""


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("muscle", VERSION, types.TextDocumentSyncKind.Full)
        self.open: set[str] = set()
        self.looks: dict[str, Look] = {}
        self.pending: dict[str, asyncio.Task[Any]] = {}
        self._clients: dict[tuple[str, bool], Client] = {}
        self._executor = ThreadPoolExecutor(1)  # A client serves one thread.
        self._last_warning = ""
        self._notices: list[str] = []
        self._followed: set[str] = set()

    def source(self, uri: str) -> str | None:
        return self.workspace.get_text_document(uri).source if uri in self.open else None

    def text(self, look: Look) -> Text:
        return Text(look.source, self.workspace.position_codec.client_num_units)

    async def ask(
        self, uri: str, method: str, path_as: str | None, *, may_start: bool = True, **params: Any
    ) -> Any:
        """Call the daemon about a file, or return None on failure. A repeated error shows once."""
        if (path := _path_of(uri)) is None:
            return None
        if path_as:
            params[path_as] = path
        try:
            run = asyncio.get_running_loop().run_in_executor
            return await run(self._executor, self._call, path, method, params, may_start)
        except MuscleError as error:
            if error.code == "DAEMON_NOT_RUNNING":
                return None
            warning = one_line(f"muscle: {error.message} {error.hint}")
            if warning != self._last_warning:
                self._warn(warning)
            self._last_warning = warning
            return None
        finally:
            while self._notices:
                self._warn(one_line(f"muscle: {self._notices.pop(0)}"))

    def _warn(self, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, message))

    async def look(self, uri: str, *, again: bool = False, news: bool = False) -> Look | None:
        """Fetch, publish and return the findings for the buffer's current text."""
        source, known = self.source(uri), self.looks.get(uri)
        if source is None or (known and known.source == source and not again):
            return known
        answer = None
        if len(source) <= _LONGEST_BUFFER:
            # A change event alone starts no daemon: it may come from one that was just stopped.
            asked = not (news and known and known.source == source)
            answer = await self.ask(uri, "editor.findings", "file", may_start=asked, content=source)
            if answer is None and not asked:
                return known
        if self.source(uri) != source:  # The buffer has changed, and a newer request will follow.
            return None
        answer = answer or {"findings": [], "in_scope": False}
        look = Look(source, answer["findings"], answer["in_scope"] and answer["initialised"])
        self.looks[uri], text = look, self.text(look)
        self.publish(uri, [shapes.diagnostic(finding, text) for finding in look.findings])
        return look

    def look_soon(self, uri: str, *, news: bool = False) -> None:
        async def after_a_pause() -> None:
            await asyncio.sleep(_DEBOUNCE_SECONDS)
            await self.look(uri, again=True, news=news)

        if earlier := self.pending.get(uri):
            earlier.cancel()
        self.pending[uri] = asyncio.ensure_future(after_a_pause())

    def follow(self, uri: str) -> None:
        """Follow the project's changes, so that a review or dismissal elsewhere shows at once."""
        project = locate("/", _path_of(uri))

        def changed(topics: list[str] | None) -> None:
            if not topics:
                return
            for each in self.open:
                if is_within(os.path.realpath(_path_of(each) or "/"), project.checkout):
                    self.look_soon(each, news=True)

        if project.checkout not in self._followed:
            self._followed.add(project.checkout)
            feed.relay(project, changed, ["findings", "rules", "settings"])

    def publish(self, uri: str, diagnostics: list[types.Diagnostic]) -> None:
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics))

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)
        for client in self._clients.values():
            client.close()

    def _call(
        self, path: str, method: str, params: dict[str, Any], may_start: bool
    ) -> dict[str, Any]:
        project = locate("/", path)
        # After `muscle init` or `uninstall`, the project has another kind of daemon.
        key = project.checkout, project.has_database()
        if key not in self._clients:
            # Typing and saving never spend tokens.
            env = {**os.environ, "MUSCLE_PROVIDER": "none"}
            self._clients[key] = Client(project.checkout, env=env, notify=self._notices.append)
        self._clients[key].may_start = may_start
        return self._clients[key].call(method, **params)


server = Server()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
async def opened(params: types.DidOpenTextDocumentParams) -> None:
    server.open.add(uri := params.text_document.uri)
    if (look := await server.look(uri, again=True)) and look.remembers:
        server.follow(uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def changed(params: types.DidChangeTextDocumentParams) -> None:
    server.look_soon(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
async def saved(params: types.DidSaveTextDocumentParams) -> None:
    look = await server.look(uri := params.text_document.uri, again=True)
    if look and look.remembers:
        server.follow(uri)
        await server.ask(uri, "review", "target", automatic=True)
        await server.look(uri, again=True)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: types.DidCloseTextDocumentParams) -> None:
    server.looks.pop(uri := params.text_document.uri, None)
    server.open.discard(uri)
    server.pending.pop(uri, None)
    server.publish(uri, [])


@server.feature(types.TEXT_DOCUMENT_HOVER)
async def hover(params: types.HoverParams) -> types.Hover | None:
    here = _on_lines(await server.look(params.text_document.uri), params.position, params.position)
    text = "\n\n---\n\n".join(map(shapes.story, here))
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text)) if here else None


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION,
    types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix]),
)
async def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, kind, offered = params.text_document.uri, types.CodeActionKind.QuickFix, []
    if not (look := await server.look(uri)):
        return []
    text, version = server.text(look), server.workspace.get_text_document(uri).version
    for finding in _on_lines(look, params.range.start, params.range.end):
        title, about = one_line(finding["title"]), [shapes.diagnostic(finding, text)]
        if finding["replacement"]:
            # With the version, an editor refuses the edit once the text has changed.
            document = types.OptionalVersionedTextDocumentIdentifier(uri, version)
            change = types.TextDocumentEdit(document, [text.edit(finding["replacement"])])
            edit = types.WorkspaceEdit(document_changes=[change])
            offered.append(types.CodeAction(f"Fix (not verified): {title}", kind, about, edit=edit))
        if not finding["stored"]:
            continue
        for words, reason in _REASONS.items():
            arguments = [uri, finding["id"], reason]
            command = types.Command(f"Dismiss as {words}: {title}", DISMISS, arguments=arguments)
            offered.append(types.CodeAction(command.title, kind, about, command=command))
    return offered


@server.command(DISMISS)
async def dismiss(uri: str, finding: str, reason: str) -> None:
    await server.ask(uri, "findings.dismiss", None, id=finding, reason=reason)
    await server.look(uri, again=True)


def _path_of(uri: str) -> str | None:
    return to_fs_path(uri) if uri.startswith("file:") else None


def _on_lines(look: Look | None, start: types.Position, end: types.Position) -> list[Finding]:
    found = look.findings if look else []
    return [f for f in found if f["line"] <= end.line + 1 and start.line + 1 <= f["end_line"]]


def serve() -> None:
    try:
        server.start_io()
    finally:
        server.close()
