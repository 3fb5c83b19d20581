"""Point every provider's default address at the loopback server."""

import os
import socket

import pytest

ADDRESSES = (
    "OPENAI_BASE_URL",
    "OPENAI_API_BASE",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_API_URL",
    "GOOGLE_GEMINI_BASE_URL",
    "OLLAMA_HOST",
)
KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY")
PROVIDER_SETTINGS = ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_", "LANGSMITH_GATEWAY")
PROVIDER_DOMAINS = ("openai.com", "anthropic.com", "googleapis.com")


def redirect_providers(provider, monkeypatch):
    for name in [name for name in os.environ if name.startswith(PROVIDER_SETTINGS)]:
        monkeypatch.delenv(name)
    for name, value in (dict.fromkeys(ADDRESSES, provider.url) | dict.fromkeys(KEYS, "k")).items():
        monkeypatch.setenv(name, value)
    resolve = socket.getaddrinfo

    def resolve_no_provider(host, *args, **kwargs):
        if str(host).rstrip("'").endswith(PROVIDER_DOMAINS):
            pytest.fail(f"A test tried to reach {host}.")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_no_provider)
