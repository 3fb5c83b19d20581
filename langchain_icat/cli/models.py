"""Make the model that `--model` names."""

import json
import os
from collections.abc import Callable
from logging import ERROR
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from langchain_icat.cli.terminal import tell

if TYPE_CHECKING:
    from langchain_icat.chains.model_wrappers import Model

F = TypeVar("F", bound=Callable[..., Any])

LOCAL_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_LOCAL_TOKEN_LIMIT = 512
_KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "google_genai": ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
}


def model_options(command: F) -> F:
    """Add the options that `make_model` takes."""
    options = [
        click.option(
            "--model",
            metavar="PROVIDER:NAME",
            help=f"Such as openai:gpt-5-mini. Without it, {LOCAL_MODEL} runs on this machine.",
        ),
        click.option("--base-url", metavar="URL", help="The provider's address, if not its usual."),
        click.option("--temperature", type=click.FloatRange(min=0), help="For the model."),
        click.option("--max-tokens", type=click.IntRange(min=1), help="The longest reply."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def make_model(
    model: str | None, base_url: str | None, temperature: float | None, max_tokens: int | None
) -> "Model":
    """Return a chat model. Settings that are not given stay the provider's own."""
    provider, _, name = (model or f"huggingface:{LOCAL_MODEL}").partition(":")
    provider = provider.lower().replace("-", "_")
    if not name:
        raise ValueError(f"--model {model} must be PROVIDER:NAME, such as openai:{model}.")
    if provider == "huggingface":
        if base_url:
            raise ValueError("--base-url needs the server's model, such as --model openai:NAME.")
        return _local_model(name, temperature, max_tokens or _LOCAL_TOKEN_LIMIT)
    if base_url and not base_url.lower().startswith(("http://", "https://")):
        raise ValueError(f"--base-url {base_url} must start with http:// or https://.")
    limit_name = "num_predict" if provider == "ollama" else "max_tokens"
    settings = {"base_url": base_url, "temperature": temperature, limit_name: max_tokens}
    given: dict[str, Any] = {key: value for key, value in settings.items() if value is not None}
    variables = _KEY_VARIABLES.get(provider, ())
    if variables and not any(map(os.environ.get, variables)):
        if not base_url:
            raise ValueError(f"{model} needs an API key. Set {variables[0]}.")
        # A server of your own needs no key, but the client insists on one.
        given["api_key"] = "unused"
    from langchain.chat_models import init_chat_model

    chat_model: Model = init_chat_model(name, model_provider=provider, **given)
    return chat_model


def _local_model(name: str, temperature: float | None, max_tokens: int) -> "Model":
    import torch
    from huggingface_hub import try_to_load_from_cache
    from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline
    from transformers import logging, pipeline

    logging.set_verbosity(ERROR)
    folder = Path(name)
    if not folder.is_dir() and isinstance(
        config := try_to_load_from_cache(name, "config.json"), str
    ):
        folder = Path(config).parent
    # By name, transformers would ask the Hub first, and wait for a minute if that is out of reach.
    if is_here := Path(name).is_dir() or _is_whole(folder):
        tell(f"Running {name} on this machine. Choose another model with --model.")
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    else:
        size = " (3.4 GB)" if name == LOCAL_MODEL else ""
        tell(f"Downloading {name}{size} from the Hugging Face Hub, once, to run on this machine.")
    has_gpu = torch.cuda.is_available()
    # Without its instructions, bfloat16 is many times slower than float32. Older versions of
    # torch cannot say whether the processor has them.
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    has_bfloat16 = has_gpu or capabilities.get("avx512_bf16")
    generator = pipeline(
        "text-generation",
        str(folder) if is_here else name,
        dtype=torch.bfloat16 if has_bfloat16 else torch.float32,
        device="cuda" if has_gpu else "cpu",
        max_new_tokens=max_tokens,
        do_sample=bool(temperature),
        temperature=temperature or None,
    )
    llm = HuggingFacePipeline(pipeline=generator, model_id=name)
    return ChatHuggingFace(llm=llm, tokenizer=generator.tokenizer, model_id=name)


def _is_whole(folder: Path) -> bool:
    """Return whether a download of a model and its tokenizer has finished."""
    index = folder / "model.safetensors.index.json"
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else []
    needed = {*(shards or ["model.safetensors"]), "tokenizer.json", "tokenizer_config.json"}
    return all((folder / file).exists() for file in needed)
