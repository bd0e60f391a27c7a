"""Sorts a provider's failure by what can be done about it."""

import math
import re
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from time import time
from typing import Any, Literal

import msgspec

from ....engine.printing import duration
from .base import UNREADABLE, items, string, table, valid_json

Cause = Literal[
    "retry",
    "rate_limit",
    "quota_or_auth",
    "no_such_model",
    "context_overflow",
    "no_system_role",
    "filtered",
    "bad_request",
    # The rest are found in a reply that came, and was paid for.
    "mangled",
    "output_limit",
    "lowered_limit",
    "too_short",
    "never_longer",
    "other_model",
    "unusable",
]

MAX_MESSAGE_CHARS = 600
_UNREMARKABLE_DELAY_S = 60
_QUOTA_DELAY_S = 3600
_SEARCHED_CHARS = 2000

# All three tables are tried in order.
_AT_ANY_STATUS: list[tuple[Cause, str]] = [
    # Coded as a rate limit, but no wait would let it through.
    ("context_overflow", r"\ARequest too large\b.*\(TPM\)"),
    ("quota_or_auth", "free allocated quota|insufficient balance|budget has been exceeded"),
    # Qwen words its limit per minute as OpenAI does an empty account.
    ("rate_limit", "allocated quota exceeded|error-code#token-limit|help.aliyun|alibabacloud"),
    ("rate_limit", "in.flight.budget|in-flight requests settle"),
    ("filtered", "violates usage guidelines|new_sensitive|by content filtering policy"),
    ("context_overflow", r"\A(?:context size has been exceeded|context shift is disabled)"),
    ("context_overflow", r"\Ano user query found in messages"),
    ("bad_request", r"\A(?:tool\w+ param requires --jinja|image input is not supported)"),
    # A server's parser has choked on the model's output, which it may go on to quote.
    ("mangled", r"\A(?:failed to parse (?:input|XML)|error parsing tool call|XML syntax error)"),
    ("mangled", r"\A(?:the model produced output that|unexpected tokens remaining in message)"),
]
_CODES: list[tuple[Cause, str]] = [
    ("rate_limit", r"Throttling\.|in_flight_budget|capacity_exceeded"),
    ("quota_or_auth", "insufficient_quota|enforced_spend_limit|exceeded_current_quota|PerDay"),
    (
        "quota_or_auth",
        r"arrearage|BillOverdue|FreeTierOnly|blocked_api_access|\b(?:1113|1308|1310)\b",
    ),
    ("quota_or_auth", "authentication_error|permission_error|billing_error|invalid_api_key"),
    ("quota_or_auth", "API_KEY_INVALID"),
    ("no_such_model", "model_not_found|model_decommissioned|model_deprecated|DeploymentNotFound"),
    ("rate_limit", "rate_?limit_?(?:exceeded|error|reached)|RESOURCE_EXHAUSTED"),
    ("context_overflow", r"context_length_exceeded|exceed_context_size|request_too_large|\b1261\b"),
    ("filtered", "content_filter|SensitiveContentDetected|data_?inspection_?failed"),
    ("filtered", r"policy_?violation|(?:bio|cyber)_policy|\b1301\b"),
    ("mangled", "tool_use_failed"),
    ("retry", "overloaded_error"),
]
_SIZE = r"(?:context|prompt|inputs?|messages?|request|tokens?|sequence|current length)"
_WORDINGS: list[tuple[Cause, str]] = [
    ("quota_or_auth", "usage limits|credit balance is too low|incorrect api key|api key not valid"),
    ("filtered", "content exists risk|inappropriate content|content management policy"),
    ("filtered", "result of our safety system|flagged for possible"),
    ("no_such_model", r"\bmodel\b.{0,80}(?:not found|does not exist|is not loaded|deprecated)"),
    ("no_such_model", "decommissioned|end of life|(?:invalid|not a valid) model|no models loaded"),
    # The output limit alone is at fault here, so trimming would not help.
    ("bad_request", r"\A\W*max_\w*tokens\b|(?:range of|invalid) max_\w*tokens"),
    (
        "context_overflow",
        "context.?(?:length|window|size|limit)|max(?:imum)? (?:model|prompt) length",
    ),
    ("context_overflow", rf"{_SIZE}\b.{{0,60}}\b(?:too (?:long|large|big)|longer than|exceed)"),
    ("context_overflow", rf"(?:exceed\w*|too many|reduce the length of)\b.{{0,40}}\b{_SIZE}\b"),
    (
        "context_overflow",
        r"range of input length|tokens.{0,30}must be <=|must have less than \d+ tok",
    ),
    ("context_overflow", r"current length is \d+ while limit"),
]
# A chat template's own words, which some servers pass on in quotes and under a 500.
_NO_SYSTEM_ROLE = re.compile(
    r"(?:system|developer)\W{1,3}(?:role|message|prompt|instruction)s?\W.{0,30}"
    r"(?:not (?:\w+ )?(?:support|allow|enabl|permit|accept)|unsupported)"
    r"|(?:not support|unsupported|not accept|invalid role)\w*\b.{0,30}\bsystem\b"
    r"|only user and assistant roles|must start with a user message",
    re.IGNORECASE,
)
_POLICY = re.compile(r"\bpolic(?:y|ies)\b|\bflagged\b|safety reasons", re.IGNORECASE)
_ABOUT_IMAGES = re.compile(
    r"HTTP (?:400|404|415|422): .*(?:image|\bvision\b|multi-?modal|content must be a string)"
    "|image input is not supported",
    re.IGNORECASE,
)
_ABOUT_TIME = re.compile(r"per.(?:min|sec|hour|day)|\brate\b|quota|time|deadline|concurren", re.I)
_ABOUT_TOOLS = re.compile(r"HTTP \d+: .*(?:\btool|function.call)", re.IGNORECASE)

# Where an error repeats the prompt or the model's output: in quotes, or after such a lead-in.
_REPEATED = re.compile(
    r"""(?<!\w)(['"`])(?:\\.?|[^\\])*?(?:\1(?!\w)|\Z)|\b(?:got|received|at pos \d+):.*""", re.DOTALL
)


class ProviderError(Exception):
    def __init__(self, cause: Cause, message: str, *, status: int = 0, tokens: int = 0) -> None:
        super().__init__(message)
        self.cause: Cause = cause
        self.message = message
        self.status = status
        self.delay_s: float | None = None
        """How long the provider asks us to wait."""
        self.tokens = tokens
        """What the server cut the reply or the prompt to, where that is the fault."""

    @property
    def is_of_a_shared_window(self) -> bool:
        return self.cause == "context_overflow" and "Context size has been" in self.message


def failure(status: int, body: bytes, limit_code: str | None = None) -> ProviderError:
    """Read an error in any of the envelopes in use. `status` is 200 for one inside a reply.

    Only the error's own codes and words count, since the rest may be a prompt or a model's text.
    `limit_code` is a code that, at this provider, says no more than the status 429 does.
    """
    error = _unwrapped(body, plain=status != 200)
    if status == 200 and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
        status = int(error["code"])
    upstream = string(table(error.get("metadata")).get("raw"))
    told = f"{_message(error)} {upstream}".split() or body[:20_000].decode(errors="replace").split()
    if status == 429 and limit_code:
        error = {key: value for key, value in error.items() if value != limit_code}
    cause = _named(error, status)
    if cause is None and status == 400 and upstream:
        cause = _named(_unwrapped(upstream.encode(), plain=True), status)
    message = f"HTTP {status}: {' '.join(told)}"[:MAX_MESSAGE_CHARS]
    failed = ProviderError(cause or _by_status(status, error), message, status=status)
    _delay(
        failed,
        _number(string(table(table(error.get("metadata")).get("headers")).get("Retry-After"))),
    )
    for detail in items(error.get("details")):
        _delay(failed, _number(string(detail.get("retryDelay")).removesuffix("s")))
    return failed


def rejects_images(message: str) -> bool:
    """Whether a failure's message says that the request would do without its images."""
    return bool(_ABOUT_IMAGES.search(message))


def rejects_tools(message: str) -> bool:
    return bool(_ABOUT_TOOLS.search(message))


def advised(error: ProviderError, headers: Mapping[str, str]) -> ProviderError:
    """Add what the headers of a failed reply say about trying again."""
    after = headers.get("retry-after", "")
    _delay(error, _number(headers.get("retry-after-ms", "")) / 1000)
    _delay(error, _number(after))
    if until := _moment(after):
        # By the server's own clock, in case ours is wrong.
        _delay(error, until - (_moment(headers.get("date", "")) or time()))
    if error.delay_s and error.delay_s > _UNREMARKABLE_DELAY_S:
        error.message = f"the server asks for a wait of {duration(error.delay_s)}: {error.message}"
    if headers.get("x-should-retry") == "false" and error.cause in ("retry", "rate_limit"):
        error.cause = "bad_request" if error.cause == "retry" else "quota_or_auth"
    return error


def _unwrapped(body: bytes, *, plain: bool) -> dict[str, Any]:
    """The error object. `plain` says that a body which is not JSON is the error's message."""
    try:
        envelope: Any = msgspec.json.decode(valid_json(body))
    except UNREADABLE:
        return {"message": body[:20_000].decode(errors="replace")} if plain else {}
    envelope = next(iter(items(envelope)), table(envelope))
    return table(envelope.get("error")) or table(envelope.get("detail")) or envelope


def _message(error: dict[str, Any]) -> str:
    return string(error.get("message")) or string(error.get("error")) or string(error.get("detail"))


def _named(error: dict[str, Any], status: int) -> Cause | None:
    """The cause that an error gives by its codes, or else in words."""
    codes, words = _codes(error), _REPEATED.sub(" ", _message(error)[:_SEARCHED_CHARS])
    if cause := _first_match(_AT_ANY_STATUS, words) or _first_match(_CODES, codes):
        return cause
    if "invalid_prompt" in codes and _POLICY.search(words):
        return "filtered"  # The same code is given to a malformed request.
    if "flagged_input" in table(error.get("metadata")):
        return "filtered"  # OpenRouter's moderation, whose 403 is not about the key.
    if status in (200, 400, 422, 500) and _NO_SYSTEM_ROLE.search(_message(error)[:400]):
        return "no_system_role"
    # Any other status says enough, and a server's 500 may quote the output that it choked on.
    cause = _first_match(_WORDINGS, words) if status in (200, 400, 404, 410, 422) else None
    # Words such as "request" and "exceeded" may as well be about a rate.
    return None if cause == "context_overflow" and _ABOUT_TIME.search(words) else cause


def _codes(error: dict[str, Any]) -> str:
    details = error.get("details")
    codes = [error.get(key) for key in ("code", "type", "status")]
    codes += table(details).get("error_code"), table(error.get("metadata")).get("reason")
    for detail in items(details):
        codes.append(detail.get("reason"))
        codes += [violation.get("quotaId") for violation in items(detail.get("violations"))]
    return " ".join(map(string, codes))


def _first_match(patterns: list[tuple[Cause, str]], text: str) -> Cause | None:
    for cause, pattern in patterns:
        if re.search(pattern, text, re.IGNORECASE):
            return cause
    return None


def _by_status(status: int, error: dict[str, Any]) -> Cause:
    if status == 429:
        return "rate_limit"
    if status in (401, 402, 403):
        return "quota_or_auth"
    if status == 410 or (status == 404 and re.search(r"(?i)\bmodels?\b", _message(error))):
        return "no_such_model"
    if status == 413:
        return "context_overflow"
    if status == 200:
        invalid = re.search("invalid_request_error|invalid_prompt", _codes(error))
        return "bad_request" if invalid else "retry"
    return "retry" if status in (408, 409) or status >= 500 else "bad_request"


def _delay(error: ProviderError, delay_s: float) -> None:
    """Of several delays the longest holds, and a limit that takes hours to lift is a quota."""
    if (error.delay_s or 0) < delay_s < math.inf:
        error.delay_s = delay_s
        if error.cause == "rate_limit" and delay_s >= _QUOTA_DELAY_S:
            error.cause = "quota_or_auth"


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return 0


def _moment(http_date: str) -> float | None:
    try:
        parsed = parsedate_tz(http_date)
        return float(mktime_tz(parsed)) if parsed else None
    except (ValueError, OverflowError):
        return None
