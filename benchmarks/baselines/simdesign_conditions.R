# The study wide.py in SimDesign, over many small conditions.
# Usage: Rscript simdesign_conditions.R CONDITIONS
# It runs on one core, which is faster than SimDesign's parallel mode when conditions are this small.
suppressPackageStartupMessages(library(SimDesign))

result <- runSimulation(
  design = createDesign(n = 9 + seq_len(50), copy = seq_len(as.integer(commandArgs(trailingOnly = TRUE)[1]) / 50)),
  replications = 100,
  generate = function(condition, fixed_objects) rnorm(condition$n),
  analyse = function(condition, dat, fixed_objects) c(estimate = mean(dat), variance = mean((dat - mean(dat))^2), top = max(dat)),
  summarise = function(condition, results, fixed_objects) colMeans(results),
  save = FALSE, progress = FALSE, verbose = FALSE
)
print(nrow(result))
