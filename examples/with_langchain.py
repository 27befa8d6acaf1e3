"""LangChain: `pip install langchain langchain-openai`. It takes the settings of own_loop.py."""

import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from bookwheel import Library, Tools

with Library() as library:
    library.store("handbook").ingest("data/docs/staff-handbook.md")
    agent = create_agent(ChatOpenAI(model=os.environ["MODEL"]), Tools(library, ["handbook"]).functions())
    print(agent.invoke({"messages": "How much notice do I give if I resign?"})["messages"][-1].content)
