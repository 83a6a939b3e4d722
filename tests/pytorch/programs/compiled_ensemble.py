import torch

look_up = torch.compile(torch.vmap(torch.nn.functional.embedding), backend="aot_eager", fullgraph=True)
print(look_up(torch.tensor([1, 0]).cuda(), torch.arange(4.0).view(2, 2, 1).cuda()).tolist())
