"""How much of the model's context a prompt may take, and how much it does."""

import json
from collections import Counter
from collections.abc import Sequence

from ferry.agent.prompt import Prompt
from ferry.gateway.chat import ToolSpec
from ferry.gateway.gateway import Gateway

# What a template adds around each message, and around the list of tools.
TOKENS_PER_MESSAGE = 12
TOKENS_FOR_TOOLS = 200
TOKENS_PER_IMAGE = 1500


class Budget:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    @property
    def context(self) -> int:
        return self._gateway.context

    @property
    def prompt_tokens(self) -> int:
        """The rest is kept for the reply."""
        return self.context - min(self.context // 6, 8192)

    @property
    def skill_tokens(self) -> int:
        """The rest is kept for the tools, the request and a result."""
        return self.prompt_tokens * 3 // 4

    @property
    def result_bytes(self) -> int:
        """About a quarter of the context."""
        return min(max(self.context, 4000), 50_000)

    async def count(self, text: str) -> int:
        return await self._gateway.count_tokens(text) if text else 0

    async def measure(self, prompt: Prompt, tools: Sequence[ToolSpec]) -> Counter[str]:
        """Tokens, by what they are spent on."""
        spent = Counter({"tools": TOKENS_FOR_TOOLS if tools else 0})
        spent["messages"] = sum(TOKENS_PER_MESSAGE + TOKENS_PER_IMAGE * len(each.images) for each in prompt.messages)
        for tool in tools:
            spent["tools"] += await self.count(json.dumps(vars(tool), ensure_ascii=False))
        for part, text in prompt.parts:
            spent[part] += await self.count(text)
        return spent
