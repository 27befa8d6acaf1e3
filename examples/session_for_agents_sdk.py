"""A session for the OpenAI Agents SDK: `pip install openai-agents`. It takes the settings of own_loop.py."""

import os

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

from bookwheel import Library, Tools
from bookwheel.adapters.openai_agents import BookwheelSession

set_tracing_disabled(True)  # or traces, with the conversation, go to OpenAI

with Library() as library:
    session = BookwheelSession(library.memory("user/dana"), "chat-1")
    tools = [function_tool(function) for function in Tools(library, [], "user/dana").functions()]
    agent = Agent("helper", model=OpenAIChatCompletionsModel(os.environ["MODEL"], AsyncOpenAI()), tools=tools)
    for message in ("I have moved to Berlin.", "Where do I live?"):
        print(Runner.run_sync(agent, message, session=session).final_output)
