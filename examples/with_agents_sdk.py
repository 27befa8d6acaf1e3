"""The OpenAI Agents SDK: `pip install openai-agents`. It takes the settings of own_loop.py."""

import os

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

from bookwheel import Library, Tools

set_tracing_disabled(True)  # or traces, with your documents' text, go to OpenAI

with Library() as library:
    library.store("handbook").ingest("data/docs/staff-handbook.md")
    tools = [function_tool(function) for function in Tools(library, ["handbook"]).functions()]
    agent = Agent("helper", model=OpenAIChatCompletionsModel(os.environ["MODEL"], AsyncOpenAI()), tools=tools)
    print(Runner.run_sync(agent, "How much notice do I give if I resign?").final_output)
