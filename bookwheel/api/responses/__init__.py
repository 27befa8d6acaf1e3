"""OpenAI's Responses API, on the agent loop."""
