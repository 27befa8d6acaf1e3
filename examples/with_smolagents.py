"""smolagents: `pip install smolagents openai`. It takes the settings of own_loop.py."""

import os

from smolagents import OpenAIModel, ToolCallingAgent, tool

from bookwheel import Library, Tools

with Library() as library:
    library.store("handbook").ingest("data/docs/staff-handbook.md")
    tools = [tool(function) for function in Tools(library, ["handbook"]).functions()]
    agent = ToolCallingAgent(tools, OpenAIModel(os.environ["MODEL"]), max_steps=6, verbosity_level=0)
    print(agent.run("How much notice do I give if I resign?"))
