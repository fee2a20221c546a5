"""Makes Triton's autotuner take the configuration that a call names. In the emulator none is faster than another."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any


class Tunings:
    def __init__(self, note: Callable[[str], None]) -> None:
        self.chosen = 0
        self._note = note

    def patch(self, autotuner_module: Any) -> None:
        autotuner = autotuner_module.Autotuner
        run, bench = autotuner.run, autotuner._bench

        @functools.wraps(run)
        def run_chosen(tuner: Any, *args: Any, **kwargs: Any) -> Any:
            tuner.cache = vars(tuner).setdefault("fp4check_caches", {}).setdefault(self.chosen, {})
            tuner.cache_results = tuner.fp4check_has_winner = False
            tuner.do_bench = _call_once
            result = run(tuner, *args, **kwargs)
            self._note(f"{len(tuner.configs)} {tuner.best_config}")
            return result

        def prune_and_turn(tuner: Any, kwargs: Any, prune: Any = autotuner.prune_configs) -> list[Any]:
            configs = list(prune(tuner, kwargs))
            first = self.chosen % len(configs)
            return configs[first:] + configs[:first]

        # The winner runs once under the tuner's hooks, as it would while it is timed.
        def bench_until_one_fits(tuner: Any, *args: Any, config: Any, **kwargs: Any) -> Any:
            if tuner.fp4check_has_winner:
                return [math.inf] * 3
            self._note(f"{len(tuner.configs)} {config}")
            times = bench(tuner, *args, config=config, **kwargs)
            tuner.fp4check_has_winner = math.isfinite(times[0])
            return times

        autotuner.run, autotuner.prune_configs, autotuner._bench = run_chosen, prune_and_turn, bench_until_one_fits


def _call_once(kernel_call: Callable[[], None], **_options: Any) -> list[float]:
    kernel_call()
    return [1.0] * 3
