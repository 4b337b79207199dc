"""In 16 bits, a change that is far smaller than a weight's rounding step still acts."""

import pytest
import torch

from claimsuite.model.kernels.products import LARGE, linear, logits
from claimsuite.model.kernels.rounding import dithered
from claimsuite.model.policy import Policy
from claimsuite.model.sampling.vllm import _merged_weights
from claimsuite.model.weights import Linear

ROWS = [((3, 4, 5, token), tuple(range(token, token + 12))) for token in range(24)]


def share_kept(change, true):
    return float((change.float() * true).sum() / true.square().sum())


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def place(request):
    return request.param


@pytest.mark.parametrize("size", [5e-5, 2e-4, 2e-3])
@pytest.mark.parametrize("biased", [False, True])
def test_the_trainer_and_the_sampler_keep_a_small_change(place, size, biased):
    torch.manual_seed(0)
    shapes = {(1024, 512): 0.03, (1024,): 0.5, (16, 512): 0.02, (1024, 16): size, (256, 512): 1}
    weight, bias, a, b, x = (
        scale * torch.randn(shape).to(place).bfloat16() for shape, scale in shapes.items()
    )
    bias, true = bias if biased else None, x.float() @ (b.float() @ a.float()).T
    adapted, unchanged = Linear(weight, bias, a, b), Linear(weight, bias, a, 0 * b)
    for ours, base in ((adapted, unchanged), (adapted.merged(), Linear(weight, bias))):
        assert share_kept(ours(x).float() - base(x).float(), true) == pytest.approx(1, abs=0.15)


def test_an_adapted_layer_has_the_gradients_of_float32(place):
    torch.manual_seed(0)
    weight, *given = (torch.randn(shape).to(place) for shape in ((96, 64), (8, 64), (96, 8), (32, 64)))

    def gradients(dtype):
        a, b, x = leaves = [each.to(dtype, copy=True).requires_grad_() for each in given]
        return torch.autograd.grad(Linear(weight.to(dtype), None, a, b)(x).square().sum(), leaves)

    for rounded, exact in zip(gradients(torch.bfloat16), gradients(torch.float32), strict=True):
        assert (rounded - exact).norm() < 0.02 * exact.norm()


@pytest.mark.parametrize(("dtype", "bits"), [(torch.bfloat16, 7), (torch.float16, 10)])
def test_a_weight_moves_to_a_neighbour_at_most_and_not_at_all_if_unchanged(place, dtype, bits):
    special = [0.0, torch.inf, -torch.inf, torch.nan]
    exact = torch.cat([torch.randn(100_000), torch.tensor(1000 * special)]).to(place)
    rounded = dithered(exact, dtype)
    torch.testing.assert_close(rounded.float(), exact, rtol=2**-bits, atol=2**-24, equal_nan=True)
    torch.testing.assert_close(dithered(rounded.float(), dtype), rounded, rtol=0, atol=0, equal_nan=True)


def test_the_weights_pushed_to_vllm_keep_a_small_change(model_path):
    policy = Policy(model_path("wide"), precision="bfloat16", lora_rank=4)
    layer = policy.module.model.layers[0].self_attn.q_proj
    torch.manual_seed(0)
    torch.nn.init.normal_(layer.lora_B["default"].weight, std=2e-4)
    pushed = dict(_merged_weights(policy.module, torch.bfloat16))["model.layers.0.self_attn.q_proj.weight"]
    assert pushed.dtype == torch.bfloat16  # or vLLM would round it
    true = layer.get_delta_weight("default").detach()
    assert share_kept(pushed - layer.weight, true) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("name", ["wide", "gpt2", "gemma2"])
@pytest.mark.parametrize(("precision", "share"), [("bfloat16", 2**-10), ("float16", 2**-13)])
def test_a_small_update_of_every_weight_acts_on_either_path(model_path, device, name, precision, share):
    exact, rounded = (
        Policy(model_path(name), device=device, precision=each) for each in ("float32", precision)
    )
    start = {name: weight.detach().bfloat16().float() for name, weight in exact.trainable().items()}

    def score(policy, weights):
        policy.load_trainable(weights)
        return policy.score(ROWS, temperature=1.0).logprobs_BT.mean()

    score(exact, start).backward()
    # Under half of any matrix entry's step, so that rounding to the nearest would undo all of it.
    moved = {
        name: start[name] + (weight.ndim > 1) * share * start[name].abs() * weight.grad.sign()
        for name, weight in exact.trainable().items()
    }
    assert all(
        torch.equal(moved[name].to(rounded.dtype), start[name].to(rounded.dtype))
        for name in start
        if start[name].abs().min() > 1e-4
    )
    true, kept = ((score(policy, moved) - score(policy, start)).item() for policy in (exact, rounded))
    assert kept == pytest.approx(true, rel=0.25)


@pytest.mark.parametrize("name", ["gpt2", "gemma2"])
def test_a_small_change_to_lora_acts_on_the_general_path(model_path, name):
    model = Policy(model_path(name), precision="bfloat16", lora_rank=4).module
    layer = next(each for each in model.modules() if hasattr(each, "lora_A"))
    torch.manual_seed(0)
    x = torch.randn(8, 512, 32).bfloat16()
    with torch.no_grad():
        before = layer(x).float()
        torch.nn.init.normal_(layer.lora_B["default"].weight, std=1e-4)
        true = layer.lora_B["default"](layer.lora_A["default"](x.float()))
        assert share_kept(layer(x).float() - before, true) == pytest.approx(1, abs=0.2)


def test_a_cpus_likely_logits_are_not_rounded():
    torch.manual_seed(0)
    states, head = torch.randn(6, 64).bfloat16(), torch.randn(500, 64).bfloat16()
    exact = states.float() @ head.float().T
    torch.testing.assert_close(logits(states, head).softmax(1), exact.softmax(1), atol=1e-4, rtol=0)
    assert ((states @ head.T).float().softmax(1) - exact.softmax(1)).abs().max() > 1e-3


def test_numpys_products_give_torchs_values_and_gradients(monkeypatch):
    monkeypatch.setattr("claimsuite.model.kernels.products.ON_AMD", True)
    torch.manual_seed(0)
    inputs = [
        torch.randn(shape, requires_grad=True) for shape in ((7, 256), (LARGE // 256, 256), LARGE // 256)
    ]
    results = [
        (y := function(*inputs), *torch.autograd.grad(y.square().sum(), inputs))
        for function in (linear, torch.nn.functional.linear)
    ]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-2)
