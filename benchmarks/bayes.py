"""How often `bayes_error` covers a known truth. The argument is the number of seeds."""

import sys
import warnings

import numpy as np
from known_problems import PROBLEMS, draw, true_error

from parzen import bayes_error

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for n in 5000, 500:
        runs = []
        for problem in PROBLEMS:
            truth = true_error(problem)
            for seed in range(10, 10 + int(sys.argv[1] if sys.argv[1:] else 2)):
                found = bayes_error(*draw(problem, n, seed))
                low, high = found.cover_hart
                covered = found.lower <= truth <= found.upper
                runs.append(
                    (
                        covered,
                        found.upper - found.lower,
                        abs(found.estimate - truth),
                        low <= truth <= high,
                        high - low,
                    )
                )
                figures = f"{found.lower:.3f} {found.estimate:.3f} {found.upper:.3f}"
                print(
                    f"{problem.__name__:22} {truth:.3f}: {figures} {'' if covered else 'missed'}", flush=True
                )
        names = "covered", "width", "miss", "Cover-Hart covered", "its width"
        print(
            f"n = {n}:", *(f"{name} {x:.1%};" for name, x in zip(names, np.mean(runs, axis=0), strict=True))
        )
