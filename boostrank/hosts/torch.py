"""Any objective as a PyTorch loss."""

from typing import Any

from boostrank.core.checks import require
from boostrank.core.cuda.device import usable_device, working_beside
from boostrank.objectives.base import Objective
from boostrank.objectives.registry import resolve

torch: Any = require("torch", "torch")


class _KnownGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, scores: Any, value: float, grad: Any) -> Any:
        context.save_for_backward(grad)
        return scores.new_tensor(value, dtype=torch.promote_types(scores.dtype, torch.float32))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, upstream: Any) -> tuple[Any, None, None]:
        return upstream * context.saved_tensors[0], None, None


class TorchLoss(torch.nn.Module):
    """A loss, summed over queries, whose backward pass is an objective's gradient.

    Call it as ``loss(y, scores, qid=ids)``, or with ``group=``, and optionally ``weight=``. A batch
    must hold whole queries. Scores on a CUDA GPU stay there if the ``[cuda]`` extra is installed,
    and any others are handled on the CPU.
    """

    def __init__(self, objective: Objective | str) -> None:
        super().__init__()
        self.objective = resolve(objective)

    def forward(
        self, y: Any, scores: Any, *, group: Any = None, qid: Any = None, weight: Any = None
    ) -> Any:
        """Return the loss as a scalar tensor."""
        if getattr(y, "requires_grad", False) or not torch.is_tensor(scores):
            raise TypeError("Labels come first, then a tensor of scores: loss(y, scores, qid=ids).")
        score_array = _as_array(scores)
        with working_beside(score_array):
            request = self.objective.request(
                _as_array(y), score_array, *map(_as_array, (group, qid, weight))
            )
            grad, _, values = self.objective.terms(request._replace(precise=True))
            grad = torch.from_dlpack(request.queries.restore(grad))
            value = float(values.sum())
        return _KnownGradient.apply(scores, value, grad.to(scores).reshape(scores.shape))


def _as_array(values: Any) -> Any:
    if not torch.is_tensor(values):
        return values
    values = values.detach()
    if values.is_floating_point():
        values = values.double()
    device = usable_device(str(values.device))
    return values.cpu().numpy() if device is None else device.put(values)
