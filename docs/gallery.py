"""Rebuild docs/gallery.md and its figures from the shipped configs: `make gallery`."""

import tempfile
from pathlib import Path

from PIL import Image

import simulator

DOCS = Path(__file__).parent
FIRST = ["coin_bias", "polynomial_overfit", "stein_vs_maice"]

names = FIRST + sorted({path.stem for path in (DOCS.parent / "configs").glob("*.yaml")} - set(FIRST))
page = ["# Gallery\n\nThe first figure of each shipped config. `make gallery` rebuilds this page.\n"]
(DOCS / "figures").mkdir(exist_ok=True)
for name in names:
    with tempfile.TemporaryDirectory() as folder:
        record = simulator.run(name, folder, quiet=True).record
        with Image.open(min(Path(folder).glob("figures/*.png"))) as image:
            image.convert("RGB").quantize(256, dither=Image.Dither.NONE).save(
                DOCS / "figures" / f"{name}.png", optimize=True
            )
    page.append(f"## {record['config']['title']}\n\n`make study NAME={name}`\n")
    page.append(f'<img src="figures/{name}.png" width="600" alt="{name}">\n')
(DOCS / "gallery.md").write_text("\n".join(page), "utf-8")
