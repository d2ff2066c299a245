# Writes reference.json from the tables of data.py. Usage: python data.py DIR; Rscript reference.R DIR
suppressMessages({library(lmerTest); library(survival); library(sandwich); library(jsonlite)})
found <- list()
for (path in list.files(commandArgs(TRUE)[1], full.names = TRUE)) {
  d <- read.csv(path)
  own <- list()
  fits <- list(
    ols = lm(y ~ a + b, d),
    binomial = glm(yes ~ a + b, binomial, d, epsilon = 1e-14),
    poisson = glm(count ~ a + b + offset(exposure), poisson, d, epsilon = 1e-14)
  )
  for (name in names(fits)) {
    fit <- fits[[name]]
    covariances <- list(model = vcov(fit), cluster = vcovCL(fit, ~group))
    for (i in 0:3) covariances[[paste0("hc", i)]] <- vcovHC(fit, paste0("HC", i))
    for (se in names(covariances)) {
      own[[paste(name, se)]] <- list(estimate = coef(fit), se = sqrt(diag(covariances[[se]])), loglik = c(logLik(fit)))
    }
  }
  fit <- lmer(y ~ a + b + (1 | group), d, control = lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10)))
  table <- coef(summary(fit))
  own$mixed <- list(estimate = table[, 1], se = table[, 2], df = table[, 3], p_value = table[, 5], loglik = c(logLik(fit)))
  fit <- coxph(Surv(time, event) ~ a + b, d, eps = 1e-11)
  own$cox <- list(estimate = coef(fit), se = sqrt(diag(vcov(fit))), loglik = fit$loglik[2])
  fit <- survreg(Surv(time, event) ~ a + b, d, rel.tolerance = 1e-13)
  jacobian <- cbind(-diag(3), coef(fit)) / fit$scale
  se <- sqrt(diag(jacobian %*% vcov(fit) %*% t(jacobian)))
  own$weibull <- list(estimate = -coef(fit) / fit$scale, se = se, loglik = fit$loglik[2])
  fit <- survreg(Surv(time, event) ~ a + b, d, dist = "exponential", rel.tolerance = 1e-13)
  own$exponential <- list(estimate = -coef(fit), se = sqrt(diag(vcov(fit))), loglik = fit$loglik[2])
  found[[sub(".csv", "", basename(path))]] <- own
}
write_json(found, "reference.json", digits = I(10), auto_unbox = TRUE)
