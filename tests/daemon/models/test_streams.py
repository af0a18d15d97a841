"""Streamed replies in each dialect, and replies that take too long."""

import json

import pytest

from tests.support.model import Streamed, claim, error
from tests.support.project import CLEAN, places, reasons

TITLE = "Größe\u2028is wrong"
FOUND = [claim("a.py", 2, "sum(prices)", title=TITLE)]
ANSWER = json.dumps({"findings": FOUND}, ensure_ascii=False)
DIALECTS = ["openai", "anthropic", "ollama"]


@pytest.fixture(autouse=True)
def code(project):
    project.write("a.py", CLEAN)


def line(dialect, event):
    data = json.dumps(event, ensure_ascii=False)
    if dialect == "ollama":
        return f"{data}\n".encode()
    name = f"event: {event['type']}\r\n" if dialect == "anthropic" else ""
    return f"{name}data: {data}\r\n\r\n".encode()


def lines(dialect, text=ANSWER, cut_off=False):
    """Return a stream's lines as its opening, its text, and its end."""
    draft, words = 'Perhaps {"findings": []}?', [text[n : n + 25] for n in range(0, len(text), 25)]
    if dialect == "openai":
        opening = [{"choices": []}, {"choices": [{"delta": {"reasoning_content": draft}}]}]
        middle = [{"choices": [{"delta": {"content": word}}], "usage": None} for word in words]
        end = [
            {"choices": [{"delta": {}, "finish_reason": "length" if cut_off else "stop"}]},
            {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}},
        ]
    elif dialect == "anthropic":
        usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1}
        opening = [
            {"type": "message_start", "message": {"usage": usage}},
            {"type": "content_block_delta", "delta": {"thinking": draft}},
            {"type": "content_block_start", "content_block": {"type": "text", "text": ""}},
        ]
        middle = [{"type": "content_block_delta", "delta": {"text": word}} for word in words]
        stop = {"stop_reason": "max_tokens" if cut_off else "end_turn"}
        usage = {"input_tokens": None, "output_tokens": 10}
        end = [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    else:
        opening = [{"message": {"content": "", "thinking": draft}, "done": False}]
        middle = [{"message": {"content": word}, "done": False} for word in words]
        counts = {"prompt_eval_count": 100, "eval_count": 10}
        end = [{"done": True, "done_reason": "length" if cut_off else "stop"} | counts]
    parts = [[line(dialect, event) for event in part] for part in (opening, middle, end)]
    return parts[0], parts[1], parts[2] + [b"data: [DONE]\n\n"] * (dialect == "openai")


def streamed(dialect, *parts):
    pieces = [piece for part in parts for piece in part]
    return Streamed(pieces, "application/x-ndjson") if dialect == "ollama" else Streamed(pieces)


def review(project, dialect, **options):
    return project.review("-i", "minimal", env={"MUSCLE_PROVIDER": dialect}, **options)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_stream_gives_what_plain_json_gives(project, model, dialect):
    data = b"".join(streamed(dialect, *lines(dialect)).pieces)
    inside_a_letter = data.index("ö".encode()) + 1
    pieces = [data[:inside_a_letter], 0.05, data[inside_a_letter:].rstrip()]
    project.env["MUSCLE_PROVIDER"], reports = dialect, []
    for model.script in (streamed(dialect, pieces), FOUND):
        reports.append(project.review("-i", "minimal", "--no-db"))
        assert (places(reports[-1]), reports[-1]["tokens_used"]) == ([("a.py", 2)], 110)
    assert reports[0]["issues"] == reports[1]["issues"]
    assert [request.body["stream"] for request in model.requests] == [True, True]


@pytest.mark.long
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_stream_that_does_not_end_well_is_no_answer(project, model, dialect):
    project.configure("model: {retries: 0}")
    opening, middle, _ = lines(dialect, '{"findings": []}')
    failure = line(dialect, {"type": "error", "error": {"message": "The GPU fell over."}})
    for model.script, words in [
        (streamed(dialect, opening, middle), "broke off"),
        (streamed(dialect, opening, middle, [failure]), "fell over"),
        (streamed(dialect, *lines(dialect, '{"findings": []}', cut_off=True)), "cut off"),
        (streamed(dialect, opening, [b"data: 5\n\ndata: [1]\n\ndata: {\n\n\xff"]), "broke off"),
    ]:
        report = review(project, dialect, status=3)
        assert words in reasons(report, "failed")["a.py"] and report["tokens_used"]


def test_a_stream_with_a_damaged_line_is_no_answer(project, model):
    # Without its middle, this text would be a valid answer that reports nothing.
    opening, _, end = lines("openai")
    words = ['{"findings": [', json.dumps(FOUND[0]), "]}"]
    first, damaged, last = (line("openai", {"choices": [{"delta": {"content": w}}]}) for w in words)
    broken = streamed("openai", opening, [first, damaged[:60] + b"\n\n", last], end)
    model.in_turn(broken, streamed("openai", *lines("openai")))
    assert places(review(project, "openai")) == [("a.py", 2)]


def test_a_stream_whose_text_comes_in_blocks(project, model):
    opening, _, end = lines("openai")
    blocks = [{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"type": "text", "text": ANSWER}]
    middle = [line("openai", {"choices": [{"delta": {"content": blocks}}]})]
    model.script = streamed("openai", opening, middle, end)
    assert places(review(project, "openai")) == [("a.py", 2)]


@pytest.mark.long
def test_a_reply_may_take_longer_than_the_timeout_while_it_keeps_coming(project, model):
    project.configure("model: {timeout_seconds: 2, retries: 0}")
    opening, middle, end = lines("openai")
    model.script = streamed("openai", opening, [p for each in middle for p in (0.5, each)], end)
    assert len(middle) * 0.5 > 2 and places(review(project, "openai")) == [("a.py", 2)]


@pytest.mark.long
@pytest.mark.parametrize(
    ("dialect", "keep_alive"),
    [("openai", b": PROCESSING\n\n"), ("anthropic", line("anthropic", {"type": "ping"}))],
    ids=["comment", "ping"],
)
def test_a_stream_that_only_keeps_alive_times_out_and_is_counted(
    project, model, dialect, keep_alive
):
    project.configure("model: {timeout_seconds: 1}")
    opening, middle, end = lines(dialect)
    model.script = streamed(dialect, opening, middle, [keep_alive, 0.2] * 25, end)
    report = review(project, dialect, status=3)
    assert "no reply within" in reasons(report, "failed")["a.py"]
    calls = project.query("SELECT outcome, input_tokens, output_tokens FROM model_calls")
    assert len(calls) == len(model.requests)
    assert all(outcome == "timed_out" and sent and written for outcome, sent, written in calls)
    assert report["tokens_used"] == sum(sent + written for _, sent, written in calls)


def test_a_request_that_times_out_is_halved_and_not_sent_again(project, model):
    project.configure("model: {timeout_seconds: 2}")
    project.write("a.py", CLEAN + "x = 1\n" * 200)
    model.script = lambda request: (
        Streamed([10])
        if request.prompt.count("x = 1") > 150
        else FOUND * ("sum(prices)" in request.prompt)
    )
    assert places(review(project, "openai")) == [("a.py", 2)]
    assert len({request.prompt for request in model.requests}) == len(model.requests) == 3


@pytest.mark.parametrize(
    ("refused", "complaint"),
    [
        ("stream_options", "Unrecognized request argument supplied: stream_options"),
        ("stream", "Your organization must be verified to stream this model."),
    ],
)
def test_a_server_that_refuses_to_stream_is_asked_without(project, model, refused, complaint):
    model.script = lambda request: error(400, complaint) if request.body.get(refused) else FOUND
    assert places(review(project, "openai")) == [("a.py", 2)] and len(model.requests) == 2
