"""A PyTorch loop whose loader makes a new, unpinned batch of 37 MiB for each step."""

import torch
from torch import nn

torch.manual_seed(0)
net = nn.Sequential(nn.AvgPool2d(8), nn.Flatten(), nn.Linear(3 * 28 * 28, 10)).cuda()
optimizer = torch.optim.SGD(net.parameters(), 0.01)
data = torch.utils.data.TensorDataset(torch.randn(1024, 3, 224, 224), torch.randint(10, (1024,)))
for _ in range(4):
    for images, labels in torch.utils.data.DataLoader(data, batch_size=64):
        loss = nn.functional.cross_entropy(net(images.cuda()), labels.cuda())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        last = loss.item()
print(last.hex())
