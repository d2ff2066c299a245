# Cox fits of 300 rows and 3 columns on two cores. Usage: Rscript cox.R {coxph,coxph.fit} REPLICATES
library(survival)
arguments <- commandArgs(TRUE)
control <- coxph.control()
one <- function(i) {
  x <- cbind(rbinom(300, 1, 0.5), matrix(rnorm(600), 300))
  time <- rexp(300, 0.2 * exp(x %*% c(0.3, 0.2, 0.2)))
  y <- Surv(pmin(time, 5), time <= 5)
  fit <- if (arguments[1] == "coxph") coxph(y ~ x) else coxph.fit(x, y, NULL, NULL, NULL, control, NULL, "efron", NULL, FALSE)
  c(fit$coefficients[1], sqrt(fit$var[1, 1]))
}
found <- parallel::mclapply(seq_len(as.integer(arguments[2])), one, mc.cores = 2)
print(rowMeans(simplify2array(found)))
