"""Each protocol against llama.cpp's server, with real tool calls."""

import pytest

from kibitz.agents.models.config.routes import WIRES
from kibitz.analysis import export
from kibitz.engine import run
from kibitz.replay import replay
from support.programs import LlamaServer
from support.studies import study

# The small model's own template has no tools. This one shows it a call to imitate, and shortens
# the rest, since a long prompt takes seconds to read.
TEMPLATE = """\
{% for t in tools or [] %}{{ t.function.name }} {% endfor %}\
{% for day in [1, 2, 3] %}<|im_start|>user
Day {{ day }} of<|im_end|>
<|im_start|>assistant
<call>{"name": "get_state", "arguments": {}}</call><|im_end|>
{% endfor %}\
{% for m in messages if m.role != 'system' %}\
<|im_start|>{{ 'assistant' if m.role == 'assistant' else 'user' }}
{{ (m.content or '')[:40] }}\
{% for c in m.tool_calls or [] %}<call>\
{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}</call>\
{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@pytest.fixture(scope="module")
def llama():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LLAMA_ARG_CHAT_TEMPLATE", TEMPLATE)
        with LlamaServer() as running:
            yield running


@pytest.mark.slow
@pytest.mark.parametrize("protocol", WIRES)
@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
def test_a_real_model_plays_an_episode_with_tool_calls(llama, tmp_path, protocol, stream):
    forced = {"tool_choice": {"type": "any"} if protocol == "messages" else "required"}
    model = {"id": "llama.cpp/tiny", "protocol": protocol, "stream": stream, "extra_body": forced}
    settings = study(
        llama,
        ["small"],
        model=model | {"max_tokens": 48, "temperature": 0, "attempts": 1},
        conditions=["solo"],
        channels=["none"],
        rounds=1,
        options={"drugwars": {"days": 1, "max_actions": 2, "max_turns": 2}},
    )

    out = run(settings, tmp_path / "run.db")

    replies = [event for event in export(out, "events") if event["kind"] == "replied"]
    first, second = (reply["usage"]["input"] for reply in replies)
    assert [reply["finish"] for reply in replies] == ["tool_calls"] * 2, replies[-1]["body"]
    assert 0 < first < second
    assert [row["faults"] for row in export(out, "episodes")] == [0]
    assert replay(out).ok
