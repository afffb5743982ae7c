"""A trial as a job."""

from zoo.runs.trial import Trial


class TrialJob(Trial):
    """Imports nothing heavy until it is called, in the process that runs it."""

    def __call__(self) -> None:
        from zoo.runs.run import run
        from zoo.runtime.process import prepare_process

        prepare_process()
        run(self)
