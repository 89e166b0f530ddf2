"""A NumPy-spelled GPU tensor for tensor networks."""

# First, because Tensor and the front ends import each other, and Tensor must start that.
from gputensor._tensor import Tensor as Tensor  # isort: skip

from gputensor import cuda as cuda
from gputensor import distributed as distributed
from gputensor import interop as _interop
from gputensor import linalg as linalg
from gputensor import random as random
from gputensor._devices import *
from gputensor._dispatch import register as _register
from gputensor._methods import add_methods as _add_methods
from gputensor.autodiff import *
from gputensor.capturing import *
from gputensor.constants import *
from gputensor.contraction import *
from gputensor.conversion import *
from gputensor.creation import *
from gputensor.dtypes import *
from gputensor.elementwise import *
from gputensor.inspection import *
from gputensor.io import *
from gputensor.joining import *
from gputensor.ordering import *
from gputensor.ranges import *
from gputensor.reductions import *
from gputensor.selection import *
from gputensor.sets import *
from gputensor.shaping import *
from gputensor.ufuncs import *

__version__ = "0.1.0"

_add_methods(globals())
_register(globals(), "numpy")
_register(vars(linalg), "numpy.linalg")
_interop.register()
