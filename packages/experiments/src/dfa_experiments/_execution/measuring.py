"""Measuring runs whose models are trained, and storing each result."""

from dfa_experiments._api.cohort import Cohort
from dfa_experiments._api.run import Run
from dfa_experiments._api.work import Progress
from dfa_experiments._execution.failures import failure_of
from dfa_experiments._execution.messages import Assignment
from dfa_experiments._execution.pending import pending_runs
from dfa_experiments._planning.studies import find_study
from dfa_experiments._storage.folder import Folder
from dfa_experiments._storage.migrations import definition_in_use
from dfa_experiments._storage.provenance import hardware


def measure_runs(assignment: Assignment, folder: Folder, device: str, progress: Progress) -> None:
    """A run's error is stored as its result."""
    study, runs = find_study(assignment.group.study), pending_runs(assignment.group, folder)
    device = "cpu" if study.measure_on_cpu else device
    machine = assignment.hardware or hardware(device)
    cohort = Cohort([run.works for run in runs], folder.models, device)
    for done, run in enumerate(runs):
        progress("measuring", done, len(runs))
        place = folder.run(run.entry.id)
        place.mkdir(parents=True, exist_ok=True)
        models = {key: folder.models / key for key in run.works}
        handle = Run(run.entry.seed, device, place, models, progress)
        try:
            with cohort.next_run():
                study.measure(run.settings, handle)
            result = handle._result
        except Exception as error:
            result = failure_of(error, folder)
        result.hardware, result.fidelity_definition = machine, definition_in_use()
        folder.write_result(run.entry.id, result)
