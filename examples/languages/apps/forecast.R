# What each shop will take on a poor day: the 5th percentile of its resampled takings.
# A memory port reaches an R script as the name of a view.
library(SparkR)

args <- commandArgs(trailingOnly = TRUE)
resamples <- as.integer(args[3])
sparkR.session(appName = "forecast")

poor_day <- function(shop, orders) {
  set.seed(1)
  cents <- sort(orders$items) * 100
  takings <- replicate(resamples, sum(base::sample(cents, replace = TRUE)))
  data.frame(shop = shop[[1]], cents = round(quantile(takings, 0.05, names = FALSE)))
}
forecast <- gapply(tableToDF(args[1]), "shop", poor_day, "shop string, cents double")
createOrReplaceTempView(forecast, args[2])

sparkR.session.stop()
