import pytest
import returnn.frontend as rf
import torch
from returnn.util.basic import BehaviorVersion

rf.select_backend_torch()
BehaviorVersion.set_min_behavior_version(30)
torch.set_num_threads(1)


@pytest.fixture(params=["interpreter", "cpu", "cuda-emulator"])
def target(request):
    return request.param
