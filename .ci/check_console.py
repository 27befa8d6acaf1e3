"""The installed server has every file of the console."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

command = [sys.executable, "-m", "bookwheel", "serve", "--port", "0"]
environment = os.environ | {"BOOKWHEEL_HOME": "library", "BOOKWHEEL_API_KEY": "unused"}
with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
    try:
        url = next(json.loads(line)["console"] for line in server.stderr if '"listening"' in line)
        for file in (Path(__file__).parent.parent / "bookwheel/api/console").iterdir():
            path = "" if file.name == "index.html" else f"console/{file.name}"
            assert build_opener(ProxyHandler({})).open(url + path).read() == file.read_bytes(), file
    finally:
        server.terminate()
