"""Any objective as a PyTorch loss."""

from typing import TYPE_CHECKING

from boostrank.core.checks import require
from boostrank.core.cuda.device import usable_device, working_beside
from boostrank.core.typing import Column
from boostrank.objectives.base import Objective, user_request
from boostrank.objectives.registry import resolve

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")


class TorchLoss(torch.nn.Module):
    """A PyTorch loss, summed over queries, whose backward pass is an objective's gradient.

    Call it as ``loss(y, scores, qid=ids)``, with the arguments that `forward` describes. A batch
    must hold whole queries. Scores on a CUDA GPU stay there if the ``[cuda]`` extra is installed,
    and any others are handled on the CPU. The loss can be differentiated once, but not twice.

    Parameters
    ----------
    objective : Objective or str
        The objective whose loss to compute, such as ``LambdaRank(k=10)``, or a name that
        `boostrank.objective` takes, such as ``"ranknet"``.

    Attributes
    ----------
    objective : Objective
        The objective that was given, or the one that its name stands for.

    Examples
    --------
    >>> import torch
    >>> scores = torch.zeros(3, requires_grad=True)
    >>> loss = TorchLoss("ranknet")
    >>> loss([2, 1, 0], scores, qid=[7, 7, 7]).backward()
    >>> bool(scores.grad[0] < 0 < scores.grad[2])
    True
    """

    def __init__(self, objective: Objective | str) -> None:
        super().__init__()
        self.objective = resolve(objective)

    def forward(
        self,
        y: "torch.Tensor | Column",
        scores: torch.Tensor,
        *,
        group: "torch.Tensor | Column | None" = None,
        qid: "torch.Tensor | Column | None" = None,
        weight: "torch.Tensor | Column | None" = None,
    ) -> torch.Tensor:
        """Return the loss of a batch, summed over its queries.

        Parameters
        ----------
        y : torch.Tensor or array-like of shape (n_rows,)
            Each row's label. Higher is better.
        scores : torch.Tensor of shape (n_rows,) or (n_rows, 1)
            The network's score for each row. `Multiclass` takes one column for each grade.
        group : torch.Tensor or array-like of shape (n_queries,), optional
            The size of each query, for rows that are in query order. Every objective but the
            pointwise ones needs either this or ``qid``.
        qid : torch.Tensor or array-like of shape (n_rows,), optional
            Each row's query id, in place of ``group``. The rows may then be in any order.
        weight : torch.Tensor or array-like of shape (n_rows,), optional
            Each row's weight. Except under a pointwise objective, it must be constant within each
            query. By default every row weighs 1.

        Returns
        -------
        torch.Tensor
            A scalar on the device of ``scores``, in their precision but at least float32.
        """
        if getattr(y, "requires_grad", False) or not torch.is_tensor(scores):
            raise TypeError("Labels come first, then a tensor of scores: loss(y, scores, qid=ids).")
        score_array = _as_array(scores)
        with working_beside(score_array):
            request = user_request(
                self.objective,
                _as_array(y),
                score_array,
                _as_array(group),
                _as_array(qid),
                _as_array(weight),
            )
            terms = self.objective.terms(request._replace(precise=True))
            grad = torch.from_dlpack(request.queries.restore(terms.grad))
            loss = float(terms.values.sum())
        return _KnownGradient.apply(scores, loss, grad.to(scores).reshape(scores.shape))


class _KnownGradient(torch.autograd.Function):
    """Joins a loss and a gradient that were computed elsewhere to PyTorch's graph."""

    @staticmethod
    def forward(
        context: torch.autograd.function.FunctionCtx,
        scores: torch.Tensor,
        loss: float,
        grad: torch.Tensor,
    ) -> torch.Tensor:
        context.save_for_backward(grad)
        return scores.new_tensor(loss, dtype=torch.promote_types(scores.dtype, torch.float32))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(
        context: torch.autograd.function.FunctionCtx, upstream: torch.Tensor
    ) -> tuple[torch.Tensor, None, None]:
        (grad,) = context.saved_tensors
        return upstream * grad, None, None


def _as_array(values: "torch.Tensor | Column | None") -> "Column | None":
    """Return a tensor as a NumPy or CuPy array, and anything else as it is."""
    if not isinstance(values, torch.Tensor):
        return values
    tensor = values.detach()
    if tensor.is_floating_point():
        tensor = tensor.double()
    device = usable_device(str(tensor.device))
    return tensor.cpu().numpy() if device is None else device.put(tensor)
