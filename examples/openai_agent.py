"""An agent on the `openai` SDK, which keeps advice for itself from round to round."""

from openai import OpenAI


class Trader:
    client = None

    def ask(self, model, messages, **more):
        self.client = self.client or OpenAI(base_url=model.base_url, api_key=model.api_key)
        reply = self.client.chat.completions.create(model=model.name, messages=messages, **more)
        return reply.choices[0].message

    def act(self, turn):
        rules, *rest = turn.messages
        rules["content"] += f"\n\nYour own advice: {turn.memory or 'none yet'}"
        said = self.ask(turn.model, [rules, *rest], tools=turn.functions)
        for call in said.tool_calls or ():
            return turn.action(call.function.name, call.function.arguments)
        return None

    def learn(self, review):
        games = "".join(episode.text for episode in review.episodes)
        task = f"{review.rules}\n\n{games}Improve your advice for the next game: {review.memory}"
        return self.ask(review.model, [{"role": "user", "content": task}]).content or ""
