# The n for 80% power of the two-sample t test, for twelve shifts. Usage: Rscript simsolve.R
suppressMessages(library(SimDesign))
generate <- function(condition, fixed_objects) list(rnorm(condition$n, condition$shift), rnorm(condition$n))
analyse <- function(condition, dat, fixed_objects) c(p = t.test(dat[[1]], dat[[2]], var.equal = TRUE)$p.value)
summarise <- function(condition, results, fixed_objects) EDR(results)
design <- createDesign(n = NA, shift = seq(0.3, 0.85, 0.05))
found <- SimSolve(design, c(10, 500), 0.8, generate, analyse, summarise, verbose = FALSE, save = FALSE)
print(found$n)
