"""How a CPU platform is probed, piloted, planned and estimated."""

from hwsweep.sweeps.cpu.costs import estimate_cpu
from hwsweep.sweeps.cpu.doctor import examine
from hwsweep.sweeps.cpu.plan import local_obstacles, plan_cpu
from hwsweep.sweeps.cpu.probe import adopt, pilot_node, pin_node
from hwsweep.sweeps.sweeper import Sweeper

SWEEPER = Sweeper(pin_node, plan_cpu, estimate_cpu, pilot_node, examine, adopt, local_obstacles)
