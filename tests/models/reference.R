# Writes reference.json from the tables of data.py. Usage: python data.py DIR; Rscript reference.R DIR
suppressMessages({library(lmerTest); library(survival); library(sandwich); library(brglm2); library(glmnet); library(jsonlite)})
found <- list()
for (path in list.files(commandArgs(TRUE)[1], full.names = TRUE)) {
  d <- read.csv(path)
  own <- list()
  fits <- list(
    ols = lm(y ~ a + b, d),
    binomial = glm(yes ~ a + b, binomial, d, epsilon = 1e-14),
    poisson = glm(count ~ a + b + offset(exposure), poisson, d, epsilon = 1e-14),
    weighted_ols = lm(y ~ a + b, d, weights = weight),
    weighted_poisson = glm(count ~ a + b, poisson, d, weights = weight, epsilon = 1e-14),
    trials = glm(cbind(successes, trials - successes) ~ a + b, binomial, d, weights = weight, epsilon = 1e-14)
  )
  for (name in names(fits)) {
    fit <- fits[[name]]
    covariances <- list(model = vcov(fit), cluster = vcovCL(fit, ~group))
    for (i in 0:3) covariances[[paste0("hc", i)]] <- vcovHC(fit, paste0("HC", i))
    for (se in names(covariances)) {
      own[[paste(name, se)]] <- list(estimate = coef(fit), se = sqrt(diag(covariances[[se]])), loglik = c(logLik(fit)))
    }
  }
  own$`ols model`$covariance <- unname(vcov(fits$ols))
  own$`ols model`$joint <- with(summary(fits$ols), unname(pf(fstatistic[1], 2, fstatistic[3], lower.tail = FALSE)))
  slopes <- coef(fits$binomial)[2:3]
  wald <- c(slopes %*% solve(vcov(fits$binomial)[2:3, 2:3], slopes))
  own$`binomial model`$joint <- pchisq(wald, 2, lower.tail = FALSE)
  for (name in c("binomial", "trials", "poisson")) {
    start <- coef(fits[[name]])
    fit <- update(fits[[name]], method = "brglmFit", type = "AS_mean", start = start, epsilon = 1e-9, maxit = 500)
    own[[paste0("firth_", name)]] <- list(estimate = coef(fit), se = sqrt(diag(vcov(fit))), loglik = c(logLik(fit)))
  }
  for (reml in c(TRUE, FALSE)) {
    control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
    fit <- lmer(y ~ a + b + (1 | group), d, REML = reml, control = control)
    table <- coef(summary(fit))
    own[[if (reml) "mixed" else "mixed_ml"]] <- list(
      estimate = table[, 1], se = table[, 2], df = table[, 3], p_value = table[, 5], loglik = c(logLik(fit)),
      joint = contestMD(fit, diag(3)[2:3, ], eps = 1e-14)[["Pr(>F)"]]
    )
  }
  # glmnet divides the deviance by n. For the gaussian family it also divides ridge by the response's spread.
  responses <- c(gaussian = "y", binomial = "yes", poisson = "count")
  for (family in names(responses)) for (penalty in list(c(3, 0), c(0, 8), c(3, 4))) {
    kept <- na.omit(d[c("a", "b", responses[family])])
    ridge <- penalty[1] * if (family == "gaussian") sqrt(mean((kept$y - mean(kept$y))^2)) else 1
    fit <- glmnet(as.matrix(kept[1:2]), kept[[3]], family, alpha = penalty[2] / (ridge + penalty[2]),
                  lambda = (ridge + penalty[2]) / nrow(kept), standardize = FALSE, thresh = 1e-20)
    own[[paste("penalised", family, penalty[1], penalty[2])]] <- list(estimate = as.vector(coef(fit)))
  }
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
