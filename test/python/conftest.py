import pytest
import returnn.frontend as rf
import torch
from returnn.util.basic import BehaviorVersion

from harness import GPU

rf.select_backend_torch()
BehaviorVersion.set_min_behavior_version(30)
torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def _temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RF_MLIR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _default_gradient_mode():
    """The benchmark's engines turn gradients off for their process."""
    with torch.enable_grad():
        yield


@pytest.fixture(params=["interpreter", "cpu", GPU])
def target(request):
    return request.param


@pytest.fixture
def seeded_inference():
    rf.set_random_seed(0)
    with torch.no_grad():
        yield
