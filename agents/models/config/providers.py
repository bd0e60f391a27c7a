"""The providers, as rows of data."""

from typing import Literal
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct


class Provider(Struct, frozen=True, kw_only=True):
    """Each dictionary is by protocol, and names only the exceptions."""

    base_url: str | None = None
    key_env: str | None = None
    vendor: str | None = None
    """Its name in the price list."""
    protocol: str = "chat"
    lacks: tuple[str, ...] = ()
    """Protocols that its own address does not speak."""
    other_hosts: tuple[str, ...] = ()
    """Further hosts of its own, which may be sent its key. One that starts with `.` is a suffix."""
    paths: dict[str, str] = {}
    """Where a protocol lives on its own hosts, if not under the path of `base_url`."""
    key_headers: dict[str, str] = {}
    """The header for the key, if it is not a bearer token."""
    chat_limit_field: str = "max_tokens"
    """The one that bounds reasoning too, since the dollar cap rests on it."""
    output_limit: int = 16_384
    """Sent when the user sets none and a cap or the protocol needs one."""
    streams: bool = False
    needs_reasoning: bool = False
    """Whether `chat` refuses an assistant message that has no `reasoning_content`."""
    lacks_schemas: tuple[str, ...] = ()
    """Protocols in which its own address takes no JSON Schema for a reply."""
    takes_seed: bool = True
    takes_cache_key: bool = False
    cached_on_request: dict[str, str] = {}
    """Models with this text in their name cache nothing without `cache_control`."""
    server: str = ""
    """The kind of local server, which is asked what it is before play."""
    flex: Literal["listed", "half", "half_uncached"] | None = None
    """Its flex tier's rates, where the price list has none: `listed` means no such tier."""
    limit_code: str | None = None
    """An error code that means its limit per minute, whatever it means elsewhere."""

    def owns(self, url: SplitResult) -> bool:
        host = url.hostname or ""
        own = (urlsplit(self.base_url or "").hostname or "", *self.other_hosts)
        known = any(host == name or (name[:1] == "." and host.endswith(name)) for name in own)
        return known and url.scheme == "https" and url.port in (None, 443)


def _local(server: str, port: int) -> Provider:
    return Provider(base_url=f"http://127.0.0.1:{port}/v1", output_limit=4096, server=server)


PROVIDERS = {
    "openai": Provider(
        base_url="https://api.openai.com/v1",
        key_env="OPENAI_API_KEY",
        vendor="openai",
        protocol="responses",  # From GPT-5.4 on, chat refuses tools together with reasoning.
        lacks=("messages",),
        other_hosts=(".api.openai.com",),
        chat_limit_field="max_completion_tokens",
        takes_cache_key=True,
        flex="listed",
    ),
    "anthropic": Provider(
        base_url="https://api.anthropic.com/v1",
        key_env="ANTHROPIC_API_KEY",
        vendor="anthropic",
        protocol="messages",
        lacks=("responses",),
        key_headers={"messages": "x-api-key"},
        takes_seed=False,
        cached_on_request={"messages": ""},
    ),
    "gemini": Provider(
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_env="GEMINI_API_KEY",
        vendor="google",
        lacks=("responses", "messages"),
        flex="half_uncached",  # Some of its models give no further discount on cached input.
        takes_seed=False,
    ),
    "deepseek": Provider(
        base_url="https://api.deepseek.com",
        key_env="DEEPSEEK_API_KEY",
        vendor="deepseek",
        paths={"messages": "/anthropic/v1"},
        key_headers={"messages": "x-api-key"},
        needs_reasoning=True,
        lacks_schemas=("chat",),
    ),
    "kimi": Provider(
        base_url="https://api.moonshot.ai/v1",
        key_env="MOONSHOT_API_KEY",
        vendor="moonshotai",
        other_hosts=("api.moonshot.cn",),
        paths={"messages": "/anthropic/v1"},
        needs_reasoning=True,
    ),
    "doubao": Provider(
        base_url="https://ark.cn-beijing.volces.com/api/v3",
        key_env="ARK_API_KEY",
        other_hosts=("ark.ap-southeast.bytepluses.com",),
        paths={"messages": "/api/compatible/v1"},
        key_headers={"messages": "x-api-key"},
        chat_limit_field="max_completion_tokens",
    ),
    "qwen": Provider(
        base_url="https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        key_env="DASHSCOPE_API_KEY",
        other_hosts=("dashscope.aliyuncs.com", "dashscope-us.aliyuncs.com", ".maas.aliyuncs.com"),
        paths={"messages": "/apps/anthropic/v1"},
        key_headers={"messages": "x-api-key"},
        chat_limit_field="max_completion_tokens",
        limit_code="insufficient_quota",
        streams=True,  # Some of its models answer in no other way.
    ),
    "openrouter": Provider(
        base_url="https://openrouter.ai/api/v1",
        key_env="OPENROUTER_API_KEY",
        vendor="openrouter",
        cached_on_request=dict.fromkeys(("chat", "responses", "messages"), "anthropic/"),
    ),
    "azure": Provider(
        key_env="AZURE_OPENAI_API_KEY",
        vendor="azure",
        protocol="responses",
        other_hosts=(".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"),
        paths={"chat": "/openai/v1", "responses": "/openai/v1", "messages": "/anthropic/v1"},
        key_headers={"chat": "api-key", "responses": "api-key", "messages": "x-api-key"},
        chat_limit_field="max_completion_tokens",
        cached_on_request={"messages": ""},
        flex="half",
    ),
    "openai-compatible": Provider(output_limit=4096, cached_on_request={"messages": "claude"}),
    "llama.cpp": _local("llama.cpp", 8080),
    "vllm": _local("vllm", 8000),
    "sglang": _local("sglang", 30000),
    "ollama": _local("ollama", 11434),
    "lmstudio": _local("lmstudio", 1234),
}
