"""Opens a page in headless Chromium and asks it questions."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--allow-file-access-from-files",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
# A report runs no script, so the questions are asked from a page that frames it.
FRAMING = """<!doctype html><meta charset="utf-8"><pre id="answer"></pre>%s<script>
onload = () => answer.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
  const box = query => page.querySelector(query)?.getBoundingClientRect();
  %s
}));
</script>"""


def ask(folder, views, script):
    """What the body of a JavaScript function returns for each (file name, width) in `folder`."""
    chromium = shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    frames = "".join(f'<iframe src="{name}" width="{width}" height="900"></iframe>' for name, width in views)
    framing = folder / "framing.html"
    framing.write_text(FRAMING % (frames, script))
    command = [chromium, *FLAGS, f"--user-data-dir={folder / 'profile'}", "--dump-dom", framing.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
    return json.loads(html.unescape(re.search('<pre id="answer">(.*?)</pre>', done.stdout, re.S)[1]))
