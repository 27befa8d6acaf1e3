"""A loop of your own, with memory. It needs `pip install openai`, and a model that can call tools.

OPENAI_BASE_URL=http://localhost:11434/v1 OPENAI_API_KEY=none MODEL=granite4 python examples/own_loop.py
"""

import os

from openai import OpenAI

from bookwheel import Library, Tools, Turn

QUESTION = "How much notice do I give if I resign?"

with Library() as library:
    library.store("handbook").ingest("data/docs/staff-handbook.md")
    tools, memory = Tools(library, ["handbook"], "user/ines"), library.memory("user/ines")
    messages = [
        {"role": "system", "content": f"Answer from the documents.\n\n{memory.context(QUESTION)}"},
        {"role": "user", "content": QUESTION},
    ]
    client = OpenAI()
    for _ in range(6):
        reply = client.chat.completions.create(
            model=os.environ["MODEL"], messages=messages, tools=tools.schemas()
        )
        message = reply.choices[0].message
        if not message.tool_calls:
            break
        messages += [message, *map(tools.respond, message.tool_calls)]
    memory.record([Turn("Ines", QUESTION), Turn("assistant", message.content or "")])
    print(message.content)
