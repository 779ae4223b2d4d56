"""Running steps: one pool of jobs for every op and variant, each distinct step once, through the cache."""

from __future__ import annotations

import contextlib
import contextvars
import functools
from collections.abc import Callable, Collection, Generator, Iterable

from ...cache import Output
from ...toolchain import default_jobs
from ..context import Context
from . import facts
from .failure import Failed
from .runner import Runner
from .steps import Links, Step
from .watcher import Watcher, open_watcher

Result = Output | Failed


class Pool:
    def __init__(self, context: Context) -> None:
        # By op, what to say if any of its steps has to be run.
        self.notes: dict[str, str] = {}
        self._context = context
        self._cache = context.cache
        self._runner = Runner(context)
        # Steps share most of their facts, so each is looked up once a build.
        self._answerer_for = functools.cache(_answerer_for)

    @property
    def steps_run(self) -> int:
        return self._runner.steps_run

    def run(self, steps: Iterable[Step], vital: Collection[Step] = ()) -> dict[Step, Result]:
        """Return the result of each step. When a `vital` one fails the rest are stopped, and have no result."""
        results: dict[Step, Result] = {}
        to_run = []
        for step in dict.fromkeys(steps):
            cached = self._find_in_cache(step)
            if cached is None:
                to_run.append(step)
            else:
                results[step] = cached
        if to_run:
            results |= self._run_all(to_run, vital)
        return results

    def _find_in_cache(self, step: Step) -> Output | None:
        answer_from_disk = self._answerer_for(step.links)
        preprocess = functools.cache(functools.partial(self._runner.preprocessed_digest, step))

        def answer(question: str) -> str:
            if question == facts.PREPROCESSED:
                return preprocess()
            return answer_from_disk(question)

        return self._cache.find(step.key, answer)

    def _run_all(self, steps: list[Step], vital: Collection[Step]) -> dict[Step, Result]:
        jobs = min(self._context.settings.jobs or default_jobs(), len(steps))
        for step in steps:
            if step.op_name in self.notes:
                self._context.reporter.note(self.notes.pop(step.op_name))
        progress = self._context.reporter.progress
        activity = "linking" if steps[0].is_link else "compiling"
        progress(0, len(steps), f"{activity}, {jobs} at a time")

        results: dict[Step, Result] = {}
        with open_watcher(self._context) as watcher, contextlib.closing(self._finish(steps, jobs, watcher)) as finished:
            for step, result in finished:
                results[step] = result
                progress(len(results), len(steps), step.label)
                if isinstance(result, Failed) and step in vital:
                    break
        return results

    def _finish(self, steps: list[Step], jobs: int, watcher: Watcher) -> Generator[tuple[Step, Result]]:
        """Yield each step as it ends. Closing this stops the others."""
        executor = None
        futures = {}
        try:
            with contextlib.suppress(RuntimeError):  # once the main thread has ended, Python starts no pool
                from concurrent.futures import ThreadPoolExecutor, as_completed

                executor = ThreadPoolExecutor(jobs)
                for step in steps:
                    # With our context variables, by which a tracer knows that this work is not the app's.
                    futures[executor.submit(contextvars.copy_context().run, self._run_once, step, watcher)] = step
            for step in steps[len(futures) :]:
                yield step, self._run_once(step, watcher)
            if futures:
                for future in as_completed(futures):
                    yield futures[future], future.result()
        finally:
            self._runner.stop_all()
            if executor is not None:
                executor.shutdown(cancel_futures=True)
            self._runner.stopping.clear()

    def _run_once(self, step: Step, watcher: Watcher) -> Result:
        # Another build may be at the same step. Wait for it, and then its result is in the cache.
        with self._cache.lock(step.key, give_up=self._runner.stopping.is_set):
            return self._find_in_cache(step) or self._runner.run(step, watcher)


def _answerer_for(links: Links) -> Callable[[str], str]:
    """Return a function that answers a question whose path may start with one of these links."""

    @functools.cache
    def answer(question: str) -> str:
        return facts.answer_now(links.absolute_question(question))

    return answer
