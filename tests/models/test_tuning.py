import copy

import pytest
import torch
from helpers import randn, randomise

from mmda import hardware
from mmda.models.backbones import GatedResNet, TimmBackbone
from mmda.models.layers import DomainBatchNorm
from mmda.models.tuning import linear
from mmda.models.tuning.graphs import replaying


@pytest.mark.skipif(not linear._CAN_PACK or torch.cuda.is_available(), reason='for x86 CPUs')
@pytest.mark.parametrize('activation', ['gelu', 'gelu_tanh', 'quick_gelu'])
@pytest.mark.parametrize('reduced', [False, True])
def test_packed_layers_give_the_plain_features(activation, reduced, monkeypatch):
    monkeypatch.setattr(TimmBackbone, 'NETWORK_OPTIONS', dict(act_layer=activation, init_values=1))
    backbone, x = TimmBackbone('test_vit', None, True, image_size=32), torch.randn(2, 3, 32, 32)
    for block in backbone.network.blocks:
        block.mlp.fc1.weight.data.mul_(15)  # where the activations differ
    quick, (plain,) = backbone.for_inference(), backbone(x)
    reduced = reduced and hardware.compute_dtype() == torch.bfloat16
    with torch.autocast('cpu', enabled=reduced):
        found = quick(x)[0].float()
    assert quick.network.blocks[0].mlp.fc1._packed
    assert (found - plain).norm() < (0.03 if reduced else 1e-5) * plain.norm()
    torch.testing.assert_close(copy.deepcopy(quick)(x)[0], plain, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize('shape', [(7, 4), (7, 4, 3, 2)])
def test_compiled_domain_norms_are_one_graph_and_equal_torchs_batch_norm(shape):
    eager, x = randomise(DomainBatchNorm(4, 3)), (randn(*shape) + 3).requires_grad_()
    traced, upstream = copy.deepcopy(eager), randn(*shape)
    domain = torch.tensor([0, 0, 0, 2, 2, 2, 2])  # domain 1 must keep its statistics
    outputs = eager(x, domain), torch.compile(traced, backend='eager', fullgraph=True)(x, domain)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(eager.state_dict(), traced.state_dict())
    gradients = (
        torch.autograd.grad(output, [x, *norm.parameters()], upstream)
        for output, norm in zip(outputs, (eager, traced), strict=True)
    )
    torch.testing.assert_close(*gradients)


def test_gradients_accumulate_in_graph_mode():
    device = hardware.device()
    eager, x = torch.nn.Linear(3, 2, device=device), torch.randn(3, 4, 3, device=device)
    layer = copy.deepcopy(eager)
    with replaying(lambda rows: layer(rows).tanh(), layer.parameters(), compiled=False) as run:
        for rows in x:
            run(rows).sum().backward()
            eager(rows).tanh().sum().backward()
    torch.testing.assert_close(layer.weight.grad, eager.weight.grad)
    assert not layer.weight._backward_hooks


@pytest.mark.parametrize('norm', ['frozen', 'batch'])
@pytest.mark.parametrize('height', [16, 64])
def test_taps_beside_a_map_one_pixel_wide_get_no_gradient(norm, height):
    backbone = GatedResNet(18, base_channels=8, norm=norm)
    for _ in range(3):  # the memory is then in use again, and not blank
        with torch.autocast('cpu', torch.bfloat16):
            (features,) = backbone(torch.randn(16, 3, height, 16))
        features.float().square().sum().backward()
    gradient = backbone.layer4[0].conv1.weight.grad
    assert gradient[..., 1].any() and not gradient[..., ::2].any()
