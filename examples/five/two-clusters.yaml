# The diamond, across two clusters that cannot see each other's folder:
#   paceline run applications.json two-clusters.yaml
# Two local Sparks stand in for the clusters here. docs/guide/several-clusters.md has real ones.
overlay: true

parameters: {east: out/east, west: out/west, sales: data/sales.csv}

clusters:
  east: {spark: {master: "local[1]"}, storage: "{east}"}
  west: {spark: {master: "local[1]"}, storage: "{west}"}

spark-applications:  # the others run on east, which comes first
  - {id: SA3, cluster: west}
  - {id: SA4, cluster: [west, east]}

configuration:
  - {id: SA1, i: "{sales}", o: ["{east}/shop", "{east}/web"]}
  - {id: SA2, i: "#SA1.o1", o: "{east}/shop-totals"}
  - {id: SA3, i: "#SA1.o2", o: "{west}/web-totals"}
  - {id: SA4, i: ["#SA2.o1", "#SA3.o1"], o: "{west}/combined"}
  - {id: SA5, i: "#SA4.o1", o: "{east}/ranking"}
