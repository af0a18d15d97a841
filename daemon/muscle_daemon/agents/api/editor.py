"""The operation that gives an editor the findings in a buffer."""

from muscle_daemon.agents.buffers import Buffer, findings_in
from muscle_daemon.runtime.operation import Params, operation, option
from muscle_daemon.runtime.request import Request


class BufferParams(Params):
    file: str = option(..., "The buffer's file, which need not exist yet.")
    content: str = option(..., "Its text as it is now.")


@operation("editor.findings", effect="read", command=False)
async def findings(request: Request, params: BufferParams) -> Buffer:
    """The findings in a text: what the analyzers see now, and stored ones where their code is."""
    return await findings_in(request, params.file, params.content)
