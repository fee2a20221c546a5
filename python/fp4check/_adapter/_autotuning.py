"""Makes Triton's autotuner take the configuration that a call names, in place of timing them all."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable
from typing import Any


class Tunings:
    def __init__(self, note: Callable[[str], None], can_time: bool) -> None:
        """With `can_time`, a call that names configuration 0 leaves the choice to the autotuner."""
        self.chosen = 0
        self._note = note
        self._can_time = can_time

    def patch(self, autotuner_module: Any) -> None:
        run = autotuner_module.Autotuner.run

        @functools.wraps(run)
        def run_chosen(tuner: Any, *args: Any, **kwargs: Any) -> Any:
            chooser = tuner if self._can_time and self.chosen == 0 else self._steered(tuner)
            result = run(chooser, *args, **kwargs)
            tuner.best_config = chooser.best_config
            self._note(f"{len(tuner.configs)} {tuner.best_config}")
            return result

        autotuner_module.Autotuner.run = run_chosen

    def _steered(self, tuner: Any) -> Any:
        """A copy whose winner is the chosen configuration, or the next one that fits the chip."""
        steered = copy.copy(tuner)
        has_winner = False

        def prune_and_turn(kwargs: Any) -> list[Any]:
            configs = list(type(tuner).prune_configs(steered, kwargs))
            first = self.chosen % len(configs)
            return configs[first:] + configs[:first]

        # The winner runs once under the tuner's hooks, as it would while it is timed.
        def bench_until_one_fits(*args: Any, config: Any, **kwargs: Any) -> Any:
            nonlocal has_winner
            if has_winner:
                return [math.inf] * 3
            self._note(f"{len(tuner.configs)} {config}")
            times = type(tuner)._bench(steered, *args, config=config, **kwargs)
            has_winner = math.isfinite(times[0])
            return times

        steered.cache = vars(tuner).setdefault("fp4check_caches", {}).setdefault(self.chosen, {})
        steered.cache_results = False
        steered.do_bench, steered.prune_configs, steered._bench = _call_once, prune_and_turn, bench_until_one_fits
        return steered


def _call_once(kernel_call: Callable[[], None], **_options: Any) -> list[float]:
    kernel_call()
    return [1.0] * 3
