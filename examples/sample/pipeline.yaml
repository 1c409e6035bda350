# A script with no setting for quality. Its levels are shares of the training data.
#   python make_data.py
#   paceline profile pipeline.yaml
#   paceline run pipeline.yaml --deadline 1m
spark-applications:
  - {id: train, path: train.py, levels: [0.1, 0.3, 1]}
configuration:
  - id: train
    i: [{path: data/generated/train, sample: "{quality}"}, data/generated/test]
    o: out/score
