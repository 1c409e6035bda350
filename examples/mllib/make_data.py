"""Write data/generated/digits.csv from the copy of the digits set that ships with scikit-learn.

The data is the test part of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak,
UCI Machine Learning Repository (CC BY 4.0): 1,797 images of 8 by 8 pixels.
"""

import csv
from pathlib import Path

from sklearn.datasets import load_digits

target = Path(__file__).resolve().parent / "data" / "generated" / "digits.csv"
target.parent.mkdir(parents=True, exist_ok=True)
images, digits = load_digits(return_X_y=True)
with target.open("w", newline="") as file:
    writer = csv.writer(file)
    writer.writerow(["id", "digit", *(f"pixel{n}" for n in range(images.shape[1]))])
    for number, (digit, image) in enumerate(zip(digits, images, strict=True)):
        writer.writerow([number, digit, *(int(pixel) for pixel in image)])
print(f"Wrote {len(digits)} images to {target}")
