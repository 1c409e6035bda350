"""Write each shop's takings."""

import sys
from pathlib import Path

from paceline import app

rows = sorted(app.read(1).collect())
Path(sys.argv[2]).write_text("".join(f"{shop}: {cents / 100:.2f}\n" for shop, cents in rows))
