import os
import unittest

import numpy as np
from ipu_apps.square import SquareApp


class SquareTest(unittest.TestCase):
    def test_agrees_with_numpy(self):
        values = np.linspace(-4, 4, 128, dtype=np.float32)
        app = SquareApp(inst_path=os.environ["SQUARE_INST_BIN"], values=values)
        app.run()
        np.testing.assert_array_equal(app.squares, values * values)


if __name__ == "__main__":
    unittest.main()
