"""Which key goes where. Nothing here opens a connection."""

import pytest

from muscle_client import MuscleError
from muscle_daemon.domain.caller import Caller
from muscle_daemon.models.endpoint import Endpoint, resolve
from muscle_daemon.system.settings import ModelSettings

MINIMAX, CHINA = "https://api.minimax.io/v1", "https://api.minimaxi.com/anthropic"
OTHER = "https://proxy.invalid"


def chosen(settings=None, **env):
    model = resolve(Caller("/", "/", env), ModelSettings(**settings or {}))
    return (model.base_url, model.key) if isinstance(model, Endpoint) else None


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, None),
        ({"MINIMAX_API_KEY": "m\n"}, (MINIMAX, "m")),
        ({"MINIMAX_API_KEY": "m", "ANTHROPIC_API_KEY": "a"}, (MINIMAX, "m")),
        ({"MINIMAX_API_KEY": "m", "ANTHROPIC_BASE_URL": CHINA}, (CHINA, "m")),
        ({"MINIMAX_API_KEY": "m", "ANTHROPIC_BASE_URL": OTHER}, (MINIMAX, "m")),
        (
            {"MINIMAX_API_KEY": "m", "ANTHROPIC_BASE_URL": "https://api.minimax.io.invalid"},
            (MINIMAX, "m"),
        ),
        ({"MINIMAX_API_KEY": "m", "MUSCLE_PROVIDER": "none"}, None),
        ({"MINIMAX_API_KEY": "m", "MUSCLE_BASE_URL": OTHER, "MUSCLE_MODEL": "x"}, (OTHER, None)),
        ({"ANTHROPIC_API_KEY": "a"}, (MINIMAX, "a")),
        ({"ANTHROPIC_API_KEY": "a", "ANTHROPIC_BASE_URL": CHINA}, (CHINA, "a")),
        ({"ANTHROPIC_API_KEY": "a", "ANTHROPIC_BASE_URL": OTHER}, None),
        ({"ANTHROPIC_API_KEY": "sk-ant-a"}, None),
        (
            {
                "ANTHROPIC_API_KEY": "sk-ant-a",
                "ANTHROPIC_BASE_URL": CHINA,
                "MUSCLE_PROVIDER": "anthropic",
            },
            None,
        ),
        (
            {"ANTHROPIC_API_KEY": "sk-ant-a", "MUSCLE_PROVIDER": "anthropic"},
            ("https://api.anthropic.com", "sk-ant-a"),
        ),
        ({"MINIMAX_API_KEY": "m", "MUSCLE_PROVIDER": "anthropic"}, None),
        ({"OPENAI_API_KEY": "o"}, None),
        ({"OPENAI_API_KEY": "o", "MUSCLE_BASE_URL": OTHER, "MUSCLE_MODEL": "x"}, (OTHER, None)),
    ],
)
def test_a_key_goes_only_to_its_own_endpoint(env, expected):
    assert chosen(**env) == expected


def test_a_stored_address_does_not_get_another_provider_s_key():
    settings = {"provider": "openai", "base_url": OTHER, "name": "x"}
    assert chosen(settings, MUSCLE_PROVIDER="minimax", MINIMAX_API_KEY="m") == (MINIMAX, "m")


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"MUSCLE_PROVIDER": "opnai"}, "`openai`"),
        ({"MUSCLE_API_KEY": "k"}, "MUSCLE_PROVIDER"),
        ({"MUSCLE_BASE_URL": OTHER}, "MUSCLE_MODEL"),
        ({"MUSCLE_BASE_URL": "localhost:8080"}, "http://"),
        ({"MUSCLE_BASE_URL": "http://me:hidden@host/v1"}, "credentials"),
        ({"MINIMAX_API_KEY": "hidden\r\nx: y"}, "MINIMAX_API_KEY"),
    ],
)
def test_bad_values_are_named_and_not_echoed(env, words):
    with pytest.raises(MuscleError) as refused:
        chosen(**env)
    text = refused.value.message + refused.value.hint
    assert words in text and "hidden" not in text
