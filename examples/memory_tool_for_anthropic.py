"""Anthropic's memory tool: `pip install anthropic`. Set ANTHROPIC_API_KEY, and MODEL to a model's name."""

import os

from anthropic import Anthropic

from bookwheel import Library
from bookwheel.adapters.anthropic import BookwheelMemoryTool

with Library() as library:
    memory = library.memory("user/dana")
    Anthropic().beta.messages.tool_runner(
        model=os.environ["MODEL"],
        max_tokens=1024,
        tools=[BookwheelMemoryTool(memory)],
        messages=[{"role": "user", "content": "Remember that I have moved to Berlin."}],
    ).until_done()
    print(memory.context("Where does the user live?"))
