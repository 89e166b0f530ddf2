"""A NumPy-spelled GPU tensor for tensor networks."""

# First, because Tensor and the front ends import each other, and Tensor must start that.
from gputensor._tensor import Tensor  # isort: skip

from math import e, inf, nan, pi

from numpy import newaxis

from gputensor import cuda, linalg
from gputensor._devices import get_default_device, set_default_device, synchronize
from gputensor._dispatch import register as _register
from gputensor.capturing import *
from gputensor.contraction import *
from gputensor.conversion import *
from gputensor.creation import *
from gputensor.dtypes import *
from gputensor.elementwise import *
from gputensor.ordering import *
from gputensor.reductions import *
from gputensor.selection import *
from gputensor.shaping import *
from gputensor.ufuncs import *

__version__ = "0.1.0"

_register(globals())
