"""Turn a model file back into a ranker."""

from boostrank.core.atomic_write import PathLike
from boostrank.data.file_kinds import is_host_model
from boostrank.estimators.cascade import CascadeRanker
from boostrank.estimators.importing.adoption import adopt
from boostrank.estimators.ranker import Ranker
from boostrank.estimators.saving.file_format import SavedStage, read_model


def load(path: PathLike) -> Ranker | CascadeRanker:
    """Return the fitted ranker that ``save`` wrote, in this or any earlier release.

    Parameters
    ----------
    path : str or path
        The model file. The hosts' parsers trust their input, so load only files that you trust.

    Returns
    -------
    Ranker or CascadeRanker
        A model that predicts as the saved one did. A ``DaskRanker`` comes back as a ``Ranker``.
        It is ready for its first request, and the process can still fork.

    Raises
    ------
    ValueError
        If the file is cut short, changed or from a newer release, or if the installed LightGBM or
        XGBoost gives the model other scores than the one that saved it.
    """
    model = _read(path)
    stages = [model.first_, model.second_] if isinstance(model, CascadeRanker) else [model]
    for stage in stages:
        stage._warm_up()
    return model


def load_any_model(path: PathLike) -> Ranker | CascadeRanker:
    """Open a model for a command: ours, or a plain one of LightGBM or XGBoost."""
    if is_host_model(path):
        return _fitted_ranker(SavedStage(*adopt(path)))
    return _read(path)


def _read(path: PathLike) -> Ranker | CascadeRanker:
    saved = read_model(path)
    if saved.keep is None:
        return _fitted_ranker(saved.stages[0])
    first, second = map(_fitted_ranker, saved.stages)
    cascade = CascadeRanker(first, second, saved.keep)
    cascade.first_ = first
    cascade.second_ = second
    return cascade


def _fitted_ranker(stage: SavedStage) -> Ranker:
    ranker = Ranker(**stage.params)
    ranker._set_result(stage.result)
    return ranker
