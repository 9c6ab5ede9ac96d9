"""Any objective as a PyTorch loss."""

from typing import Any

from boostrank.core.checks import require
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
    must hold whole queries. The work is done on the CPU, wherever the scores are.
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
        request = self.objective.request(*map(_on_cpu, (y, scores, group, qid, weight)))
        grad, _, values = self.objective.terms(request._replace(precise=True))
        grad = torch.from_numpy(request.queries.restore(grad)).to(scores).reshape(scores.shape)
        return _KnownGradient.apply(scores, float(values.sum()), grad)


def _on_cpu(values: Any) -> Any:
    if not torch.is_tensor(values):
        return values
    values = values.detach().cpu()
    return (values.double() if values.is_floating_point() else values).numpy()
