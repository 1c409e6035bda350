"""Write data/generated/train and data/generated/test: handwritten digits, shifted and with noise added.

The images are the test part of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak,
UCI Machine Learning Repository (CC BY 4.0), which ships with scikit-learn. No image is in both sets.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.datasets import load_digits

FOLDER = Path(__file__).resolve().parent / "data" / "generated"
images, digits = load_digits(return_X_y=True)
random = np.random.default_rng(0)


def write(name, originals, files, rows):
    """One partition for each digit."""
    for digit in range(10):
        folder = FOLDER / name / f"digit={digit}"
        folder.mkdir(parents=True, exist_ok=True)
        squares = images[originals][digits[originals] == digit].reshape(-1, 8, 8)
        shifted = np.concatenate([np.roll(squares, step, (1, 2)) for step in product((-1, 0, 1), repeat=2)])
        for number in range(files):
            chosen = shifted[random.integers(len(shifted), size=rows)]
            pixels = (chosen.reshape(rows, 64) + random.normal(0, 3, (rows, 64))).round().astype("int8")
            table = pa.table({"pixels": pa.FixedSizeListArray.from_arrays(pixels.ravel(), 64)})
            pq.write_table(table, folder / f"part-{number:05}.parquet")
    print(f"Wrote {10 * files * rows:,} images to {FOLDER / name}")


write("train", slice(0, 1300), files=10, rows=6000)
write("test", slice(1300, None), files=1, rows=500)
