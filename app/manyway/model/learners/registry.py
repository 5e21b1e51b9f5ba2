"""The families of learners, in the order in which `auto` tries them."""

from manyway.engine.machines import Machines
from manyway.model.learners.family import Family
from manyway.model.learners.kernel.family import KernelFamily
from manyway.model.learners.linear.family import LinearFamily
from manyway.model.learners.trees.family import TreeFamily
from manyway.spec import Method

FAMILIES: tuple[Family, ...] = (LinearFamily(), TreeFamily(), KernelFamily())


def family_for(method: Method) -> Family:
    return next(family for family in FAMILIES if isinstance(method.settings, family.settings_types))


def family_of(machines: Machines) -> Family:
    """Not always the family that fitted them: a linear kernel gives linear machines."""
    return next(family for family in FAMILIES if isinstance(machines, family.machines_type))
