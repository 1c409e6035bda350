# The example in the README: group handwritten digits, then train a classifier for as long as there is time.
#   python make_data.py
#   paceline run short.yaml
deadline: 3m
spark-applications:
  - id: group
    path: apps/kmeans.py
    args: ["{i1}", "{o1}", "{o2}", --column=shape, --clusters=10, --max-iter=6]
  - id: train
    path: apps/logistic_regression.py
    args: ["{i1}", "{o1}", "{o2}", --column=guess, "--max-iter={quality}"]
    levels: [2, 15, 80]
configuration:
  - {id: group, i: data/generated/digits.csv, o: [out/short/groups, out/short/purity]}
  - {id: train, i: "#group.o1", o: [out/short/guesses, out/short/accuracy]}
