"""How many cores this process may use."""

import loky

CORES: int = loky.cpu_count()
"""The fewest that the machine, the affinity mask and a container's CPU quota allow."""
