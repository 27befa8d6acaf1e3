"""What the times were measured on."""

import os
import platform
import re
from pathlib import Path


def describe() -> str:
    about = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)", about, re.MULTILINE))
    name = "{model name} (family {cpu family}, model {model})".format_map(fields) if len(fields) == 3 else ""
    vnni = "with VNNI" if "vnni" in about else "no VNNI found"
    return f"{name or platform.processor()}, {vnni}, {os.cpu_count()} cores"
