"""The type of any NumPy array."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
