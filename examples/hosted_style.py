"""A program for OpenAI's hosted file search, as it is. Start `bookwheel serve`, and then:

OPENAI_BASE_URL=http://127.0.0.1:8000/v1 OPENAI_API_KEY=none python examples/hosted_style.py
"""

from pathlib import Path

from openai import OpenAI

client = OpenAI()
store = client.vector_stores.create(name="handbook")
client.vector_stores.files.upload_and_poll(vector_store_id=store.id, file=Path("data/docs/staff-handbook.md"))
tools = [{"type": "file_search", "vector_store_ids": [store.id]}]
response = client.responses.create(model="any", input="How much notice do I give if I resign?", tools=tools)
print(response.output_text)
