"""Model selection by AIC with statsmodels, one replicate at a time, in a joblib loop on 2 cores.

Usage: python statsmodels_loop.py {glm,ar} REPLICATES

Each replicate gives k_selected and kl, as `select: {criterion: aic}` does for these designs:

    glm   study regression       n: 100, family: binomial, coefficients: [0.5, 1, -1, 0, 0, 0], x: fixed
    ar    study autoregression   n: 100, coefficients: [0.5, -0.3], max_k: 10

The last line printed is the number of replicates a second. It leaves out imports and starting the workers.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from joblib import Parallel, delayed
from scipy.linalg import toeplitz
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.tsa.ar_model import AutoReg, ar_select_order
from statsmodels.tsa.arima_process import arma_acovf, arma_generate_sample

N, MAX_K, CORES = 100, 10, 2
BETA = np.array([0.5, 1, -1, 0, 0, 0])
X = np.column_stack([np.ones(N), np.random.default_rng(0).standard_normal((N, len(BETA) - 1))])
PHI = np.pad([0.5, -0.3], (0, MAX_K - 2))
GAMMA = toeplitz(arma_acovf(np.append(1, -PHI), [1], MAX_K))


def glm(rng: np.random.Generator) -> tuple[int, float]:
    p = 1 / (1 + np.exp(-X @ BETA))
    y = rng.binomial(1, p)
    fits = [GLM(y, X[:, :k], family=Binomial()).fit() for k in range(1, len(BETA) + 1)]
    k = int(np.argmin([2 * N * np.log(2), *(fit.aic for fit in fits)]))
    q = fits[k - 1].fittedvalues if k else 0.5
    return k, np.sum(p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)))


def ar(rng: np.random.Generator) -> tuple[int, float]:
    y = arma_generate_sample(np.append(1, -PHI), [1], N + MAX_K, distrvs=rng.standard_normal, burnin=100)
    k = len(ar_select_order(y, MAX_K, ic="aic", trend="n").ar_lags or [])
    phi, variance = np.zeros(MAX_K), np.mean(y[MAX_K:] ** 2)
    if k:
        fit = AutoReg(y, k, trend="n", hold_back=MAX_K).fit()
        phi[:k], variance = fit.params, fit.sigma2
    return k, N / 2 * (np.log(variance) + (1 + (phi - PHI) @ GAMMA @ (phi - PHI)) / variance - 1)


def run(replicate: Callable[[np.random.Generator], tuple[int, float]], seeds: np.ndarray) -> list[tuple[int, float]]:
    return [replicate(np.random.default_rng(seed)) for seed in seeds]


def main() -> None:
    replicate, replicates = {"glm": glm, "ar": ar}[sys.argv[1]], int(sys.argv[2])
    with Parallel(n_jobs=CORES) as parallel:
        parallel(delayed(run)(replicate, seeds) for seeds in np.arange(40 * CORES).reshape(2 * CORES, -1))
        start = time.perf_counter()
        parts = parallel(delayed(run)(replicate, seeds) for seeds in np.array_split(np.arange(replicates), 8 * CORES))
        seconds = time.perf_counter() - start
    k, kl = np.mean([row for part in parts for row in part], axis=0)
    print(f"mean k_selected {k:.3f}, mean kl {kl:.3f}")
    print(f"{replicates / seconds:.1f}")


if __name__ == "__main__":
    main()
