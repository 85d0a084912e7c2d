"""The type of any NumPy array."""

import numpy as np

Array = np.ndarray
