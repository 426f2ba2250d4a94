"""A RepBlock as the paper draws it, with its nine branches not merged."""

import torch
from torch.nn import functional as F

SOBEL = torch.tensor([[1, 0, -1], [2, 0, -2], [1, 0, -1]])
LAPLACIAN = torch.tensor([[0, 1, 0], [1, -4, 1], [0, 1, 0]])


def branches_one_by_one(block, x):
    total = x + block.rbr_1x1_3x3_branch_3x3(block.rbr_1x1_3x3_branch_1x1(x))
    for shape in "3x3", "3x1", "1x3", "1x1":
        total = total + getattr(block, f"rbr_{shape}_branch")(x)
    for name, mask in ("sbx", SOBEL), ("sby", SOBEL.T), ("lpl", LAPLACIAN):
        edge = getattr(block, f"rbr_conv1x1_{name}_branch")
        bordered = F.conv2d(x, edge.k0, edge.b0, padding=1)
        total = total + F.conv2d(bordered, edge.scale * mask, edge.bias, groups=x.shape[1])
    return total
