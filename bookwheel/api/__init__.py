"""HTTP: OpenAI's Files and Vector Stores API, and Bookwheel's additions to it."""
