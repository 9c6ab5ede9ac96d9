import numpy as np
import pytest

import boostrank as br

torch = pytest.importorskip("torch")


def test_ranknet_matches_autograd():
    y = torch.tensor([2, 0, 1, 1, 0])
    ids = torch.tensor([7, 8, 7, 8, 7])
    scores = torch.tensor([0.1, 0.5, -1, 2, 0.3], dtype=torch.float64, requires_grad=True)
    pairs = (y[:, None] > y) & (ids[:, None] == ids)
    expected = torch.nn.functional.softplus(scores - scores[:, None])[pairs].sum()
    ours = br.TorchLoss(br.RankNet(normalize=False))(y, scores, qid=ids)
    torch.testing.assert_close(ours, expected)
    expected_grad = torch.autograd.grad(3 * expected, scores)
    torch.testing.assert_close(torch.autograd.grad(3 * ours, scores), expected_grad)


@pytest.mark.parametrize("name", ["auto", "ranknet", "lambdarank", "listnet", "mse"])
def test_a_network_learns(name, data):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.BatchNorm1d(6), torch.nn.Linear(6, 1))
    loss = br.TorchLoss(name)
    optimiser = torch.optim.Adam(network.parameters(), 0.05)
    X = torch.from_numpy(data.X)
    for _ in range(60):
        optimiser.zero_grad()
        loss(data.y, network(X), group=data.group).backward()
        optimiser.step()
    learned = br.evaluate(data.y, network(X).detach().numpy(), qid=data.qid)["ndcg@10"]
    constant = br.evaluate(data.y, np.zeros(len(X)), qid=data.qid)["ndcg@10"]
    assert learned > constant + 0.1


def test_swapped_arguments_are_caught():
    with pytest.raises(TypeError, match="Labels come first"):
        br.TorchLoss("mse")(torch.zeros(2, requires_grad=True), torch.ones(2))
