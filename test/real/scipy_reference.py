"""Answers for scipy.test.ts. Reads a JSON list of [function, arguments] and prints a JSON list of results."""

import json
import sys

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import optimize, stats
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint


def tango(wins: int, losses: int, n: int) -> list[float]:
    """Inverts the score test, with the nuisance parameter found by numerical search and not by its closed form."""

    def z(gain: float) -> float:
        def slope(q: float) -> float:
            return wins / (q + gain) + losses / q - 2 * (n - wins - losses) / (1 - 2 * q - gain)

        least, most = max(0, -gain) + 1e-13, (1 - gain) / 2 - 1e-13
        q = least if slope(least) <= 0 else optimize.brentq(slope, least, most, xtol=1e-15)
        return (wins - losses - n * gain) / np.sqrt(n * (2 * q + gain * (1 - gain)))

    gain, limit = (wins - losses) / n, stats.norm.isf(0.025)
    return [
        optimize.brentq(lambda at: z(at) - limit, -0.999, gain - 1e-9),
        optimize.brentq(lambda at: z(at) + limit, gain + 1e-9, 0.999),
    ]


def crossed(table: list[list[float]]) -> list[float]:
    """The mean squares of tasks, replicates and residuals, for a table with one row for each replicate."""
    frame = pd.DataFrame([(r, t, y) for r, row in enumerate(table) for t, y in enumerate(row)], columns=["r", "t", "y"])
    return list(anova_lm(smf.ols("y ~ C(t) + C(r)", frame).fit())["mean_sq"])


def clustered(values: list[float], tasks: list[str]) -> list[float]:
    frame = pd.DataFrame({"y": values})
    options = {"groups": pd.factorize(np.array(tasks))[0], "use_correction": False}
    fit = smf.ols("y ~ 1", frame).fit(cov_type="cluster", cov_kwds=options)
    return [fit.params.iloc[0], fit.bse.iloc[0] ** 2]


def shares(table: list[list[float]]) -> list[float]:
    frame = pd.DataFrame([(a, e, y) for a, row in enumerate(table) for e, y in enumerate(row)], columns=["a", "e", "y"])
    squares = anova_lm(smf.ols("y ~ C(a) + C(e)", frame).fit())["sum_sq"]
    return list(squares / squares.sum())


FUNCTIONS = {
    "tTail": lambda t, df: stats.t.sf(t, df or np.inf),
    "critical": lambda alpha, df: stats.t.isf(alpha / 2, df or np.inf),
    "betaCdf": stats.beta.cdf,
    "chiSquaredQuantile": stats.chi2.ppf,
    "holm": lambda ps: multipletests(ps, method="holm")[1],
    "wilson": lambda passes, n: proportion_confint(passes, n, method="wilson"),
    "exactLow": lambda passes, n: proportion_confint(passes, n, alpha=0.1, method="beta")[0],
    "newcombe": lambda *counts: confint_proportions_2indep(*counts, method="newcomb"),
    "mcnemar": lambda wins, losses: mcnemar([[0, wins], [losses, 0]], exact=False, correction=False).pvalue,
    "tango": tango,
    "crossed": crossed,
    "clustered": clustered,
    "shares": shares,
}

print(json.dumps([np.ravel(FUNCTIONS[name](*arguments)).tolist() for name, arguments in json.load(sys.stdin)]))
