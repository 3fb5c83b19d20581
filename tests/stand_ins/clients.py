"""Each provider's real client class, aimed at the loopback server."""

from langchain_anthropic import ChatAnthropic
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_ollama import ChatOllama

CLIENTS = {
    "openai": lambda server, **more: server.chat_openai(stream_usage=True, **more),
    "responses": lambda server: server.chat_openai(use_responses_api=True),
    "anthropic": lambda server: ChatAnthropic(
        model="m", base_url=server.url, api_key="k", max_retries=0
    ),
    "gemini": lambda server: ChatGoogleGenerativeAI(
        model="m", base_url=server.url, api_key="k", max_retries=1
    ),
    "ollama": lambda server: ChatOllama(model="m", base_url=server.url),
}
