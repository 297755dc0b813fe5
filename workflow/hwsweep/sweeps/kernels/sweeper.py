"""How a GPU platform is probed, piloted, planned and estimated."""

from hwsweep.sweeps.kernels.costs import estimate_kernels
from hwsweep.sweeps.kernels.pilot import sample_kernels
from hwsweep.sweeps.kernels.plan import plan_gpu
from hwsweep.sweeps.kernels.probe import adopt, pin_device
from hwsweep.sweeps.kernels.selfcheck import describe_gpu
from hwsweep.sweeps.sweeper import Sweeper

SWEEPER = Sweeper(pin_device, plan_gpu, estimate_kernels, sample_kernels, describe_gpu, adopt)
