# /// script
# requires-python = ">=3.11"
# dependencies = ["inspect-ai==0.3.299", "openai==3.77.0"]
# ///
"""Inspect AI plays workload W on its default settings. Run by `uv run`.

inspect_busy.py PEERS URL CONVERSATIONS TURNS
"""

import sys
import tempfile
from pathlib import Path


def play(peers: str, url: str, conversations: str, turns: str, logs: Path) -> None:
    sys.path.insert(0, peers)
    import peer_inspect

    task, _ = peer_inspect.build(url, logs, int(conversations), int(turns))
    from inspect_ai import eval as evaluate
    from inspect_ai.model import get_model

    # The peer's own model has a fixed number of connections, where the default adapts.
    model = get_model("openai-api/mock/mock-model", base_url=url, api_key="unused")
    (log,) = evaluate(task, model=model, log_dir=str(logs))
    if log.status != "success":
        raise SystemExit(str(log.error))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        play(*sys.argv[1:], Path(scratch, "logs"))
